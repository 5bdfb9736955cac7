/* Do the ranks share the work evenly? */
#include <math.h>
#include <string.h>

#include "cli/client/job.h"
#include "cli/report/report.h"
#include "cli/terminal/page.h"
#include "cli/terminal/ranking.h"

static struct label who(const cJSON *process)
{
    struct label label;
    const char *kind = json_at(process, "rank") ? "rank" : "pid";
    const char *host = json_string(process, "host");
    snprintf(label.text, sizeof label.text, "%s %s%s%.255s", kind, json_digits(process, kind).text,
             host[0] ? " on " : "", host);
    return label;
}

static void print_ranks(FILE *out, const cJSON *report)
{
    const cJSON *imbalance = json_at(report, "imbalance");
    bool by_cpu = strcmp(json_string(report, "source"), "cpu") == 0;
    page_say(out,
             "The slowest is %s: busy for %s, %.2f times the mean of %s ranks (%s). The "
             "least is %s.",
             who(json_at(imbalance, "slowest")).text,
             format_seconds(json_number(imbalance, "most_s")).text, json_number(imbalance, "ratio"),
             format_count(json_number(imbalance, "ranks")).text,
             format_seconds(json_number(imbalance, "mean_s")).text,
             format_seconds(json_number(imbalance, "least_s")).text);
    if (by_cpu)
        page_say(out, "Busy is CPU time here, so a rank that spins while it waits looks busy.");
}

void report_balance(FILE *out, const cJSON *document)
{
    struct ranking ranking = {.limit = REPORT_PARAGRAPHS};
    const cJSON *region = NULL;
    /* By the time that an even share would save. */
    cJSON_ArrayForEach (region, json_at(document, "regions.regions"))
        if (json_is(region, "uneven"))
            ranking_offer(&ranking, region,
                          json_number(region, "most.total_s") - json_number(region, "mean_s"));
    bool has_ranks = json_at(document, "report.imbalance.ratio");
    if (has_ranks || ranking.count)
        fputs("\nIs the work even?\n", out);
    if (has_ranks)
        print_ranks(out, json_at(document, "report"));
    if (has_ranks && ranking.count)
        fputc('\n', out);
    struct table table = {
        .titles = {"<UNEVEN REGION", "LEAST", "MEAN", "MOST", "RATIO", "<MOST IN"}};
    bool has_waits = false;
    for (int i = 0; i < ranking.count; i++) {
        region = ranking.best[i].item;
        has_waits |= strncmp(json_string(region, "name"), "MPI_", strlen("MPI_")) == 0;
        TABLE_ADD(&table, json_string(region, "name"),
                  format_seconds(json_number(region, "least.total_s")).text,
                  format_seconds(json_number(region, "mean_s")).text,
                  format_seconds(json_number(region, "most.total_s")).text,
                  format_figure("%.2f", json_number(region, "imbalance")).text,
                  who(json_at(region, "most")).text);
    }
    table_finish(&table, out, 2, REPORT_COLUMNS);
    if (has_waits)
        page_say(out, "Time in an MPI_ region is mostly spent waiting for a slower rank.");
}
