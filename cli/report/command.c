#include <stdlib.h>

#include "cli/commands.h"
#include "cli/job.h"
#include "cli/report/report.h"
#include "cli/usage.h"

static const char help[] =
    "usage: millimon report [JOB] [--json] [--url URL]\n\n"
    "Says how a job ended, where its time and memory went, whether it leaks, and\n"
    "what it was doing last. JOB is an id, or a name for the newest job of that\n"
    "name; by default it is your newest job. It may still be running.\n\n"
    "  --json        print the daemon's /report, with its /regions and /usage under\n"
    "                the keys \"regions\" and \"usage\"\n" USAGE_URL_HELP "\n"
    "Examples:\n"
    "  millimon report\n"
    "  millimon report simulation --json | jq .peak.rss_kb\n";

/* A script can read this as it reads /report. */
static int print_json(cJSON *document)
{
    cJSON *report = cJSON_GetObjectItemCaseSensitive(document, "report");
    cJSON_AddItemToObjectCS(report, "regions", cJSON_DetachItemFromObject(document, "regions"));
    cJSON_AddItemToObjectCS(report, "usage", cJSON_DetachItemFromObject(document, "usage"));
    return json_print(report) == 0 ? EXIT_SUCCESS : usage_failure("out of memory");
}

int command_report(int argc, char **argv)
{
    static const struct option options[] = {USAGE_JSON_OPTION, USAGE_URL_OPTION,
                                            USAGE_LAST_OPTIONS};
    struct usage usage = {.help = help, .options = options, .takes_job = true};
    if (usage_next(&usage, argc, argv) == USAGE_EXIT)
        return usage.status;

    struct api api;
    cJSON *document = NULL;
    int status = EXIT_SUCCESS;
    if (api_open(&api, usage.url) != 0 || job_fetch(&api, usage.job, &document) != 0)
        status = usage_failure("%s", api.error);
    else if (usage.json)
        status = print_json(document);
    else
        report_print(stdout, document);
    cJSON_Delete(document);
    api_close(&api);
    return status;
}
