/* Which code is hot? */
#include <string.h>

#include "cli/client/job.h"
#include "cli/report/report.h"
#include "cli/terminal/page.h"

enum { WHOLE_NAME_BYTES = 60 };

/* Cut at the column's edge, a C++ name would be all template arguments, so those go first. A name
 * whose brackets do not pair, such as that of operator<, stays as it is. */
static const char *shorten(const char *name, struct label *brief)
{
    if (strlen(name) <= WHOLE_NAME_BYTES)
        return name;
    size_t length = 0;
    int depth = 0;
    for (const char *at = name; *at && depth >= 0; at++) {
        depth -= *at == '>';
        if (depth == 0 && length < sizeof brief->text - 1)
            brief->text[length++] = *at;
        depth += *at == '<';
    }
    brief->text[length] = '\0';
    return depth == 0 ? brief->text : name;
}

/* Lines come hottest first. */
static struct figure hottest_line(const cJSON *profile, const char *function)
{
    const cJSON *line = NULL;
    cJSON_ArrayForEach (line, json_at(profile, "lines")) {
        if (!(json_number(line, "self") > 0) ||
            strcmp(json_string(line, "function"), function) != 0)
            continue;
        const char *file = json_string(line, "file"), *slash = strrchr(file, '/');
        return format_figure("%.40s:%s", slash ? slash + 1 : file, json_digits(line, "line").text);
    }
    return (struct figure){""};
}

void report_samples(FILE *out, const cJSON *document)
{
    const cJSON *profile = json_at(document, "profile");
    double total = json_number(profile, "total");
    if (!(total > 0))
        return;
    fputs("\nWhich code is hot?\n", out);
    struct table table = {.titles = {"SELF", "TOTAL", "<FUNCTION", "<HOTTEST LINE"}};
    struct label brief;
    const cJSON *function = NULL;
    cJSON_ArrayForEach (function, json_at(profile, "functions"))
        if (table.count < REPORT_ROWS && json_number(function, "self") > 0)
            TABLE_ADD(&table, format_percent(json_number(function, "self"), total).text,
                      format_percent(json_number(function, "total"), total).text,
                      shorten(json_string(function, "name"), &brief),
                      hottest_line(profile, json_string(function, "name")).text);
    table_finish(&table, out, 2, REPORT_COLUMNS);
    page_say(out, "Samples: %s. TOTAL includes callees. The dashboard has the flame graph.",
             format_count(total).text);
}
