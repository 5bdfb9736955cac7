/* Which code is hot? */
#include <string.h>

#include "cli/format.h"
#include "cli/page.h"
#include "cli/report/report.h"

/* Lines come hottest first. */
static struct figure hottest_line(const cJSON *profile, const char *function)
{
    const cJSON *line = NULL;
    cJSON_ArrayForEach (line, json_at(profile, "lines")) {
        if (!(json_number(line, "self") > 0) || strcmp(json_text(line, "function"), function) != 0)
            continue;
        const char *file = json_text(line, "file"), *slash = strrchr(file, '/');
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
    const cJSON *function = NULL;
    cJSON_ArrayForEach (function, json_at(profile, "functions"))
        if (table.count < REPORT_ROWS && json_number(function, "self") > 0)
            TABLE_ADD(&table, format_percent(json_number(function, "self"), total).text,
                      format_percent(json_number(function, "total"), total).text,
                      json_text(function, "name"),
                      hottest_line(profile, json_text(function, "name")).text);
    table_finish(&table, out, 2, REPORT_COLUMNS);
    page_say(out, "Samples: %s. TOTAL includes callees. The dashboard has the flame graph.",
             format_count(total).text);
}
