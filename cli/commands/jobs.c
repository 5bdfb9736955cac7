#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/client/job.h"
#include "cli/commands/commands.h"
#include "cli/terminal/arguments.h"
#include "cli/terminal/complain.h"
#include "cli/terminal/page.h"

static const char help[] =
    "usage: millimon jobs [OPTION]...\n\n"
    "Lists jobs, newest first.\n\n"
    "  --name NAME   only those of this name\n"
    "  --key KEY     only those with this key\n"
    "  --user USER   only this user's\n"
    "  --limit N     at most so many (20)\n"
    "  --all         every one\n"
    "  --before ID   the page after the one that ended with this job\n"
    "  --json        print {\"jobs\": [...], \"next\": the ID for --before, or "
    "null}\n" ARGUMENTS_URL_HELP "\nExamples:\n"
    "  millimon jobs --name simulation --limit 5\n"
    "  millimon jobs --all --json | jq '.jobs[] | select(.state == \"killed\")'\n";

enum { DEFAULT_LIMIT = 20, PAGE_JOBS = 1000 };

struct selection {
    const char *name, *key, *user;
    double limit, before; /* NAN for the first page, or after the last */
};

static int lift_limit(void *selection, const char *value)
{
    (void)value;
    ((struct selection *)selection)->limit = INFINITY;
    return 0;
}

/* Adds a page to `jobs`, and moves the selection past it. */
static int fetch_page(struct api *api, struct selection *selection, cJSON *jobs)
{
    cJSON *reply = NULL;
    struct figure limit = format_figure("%.0f", fmin(selection->limit, PAGE_JOBS));
    struct figure before = format_figure("%.0f", selection->before);
    int error = api_get(api, "/jobs",
                        API_QUERY("job", selection->name, "key", selection->key, "user",
                                  selection->user, "limit", limit.text, "before",
                                  isnan(selection->before) ? NULL : before.text),
                        &reply);
    cJSON *page = cJSON_GetObjectItemCaseSensitive(reply, "jobs");
    selection->before = json_number(cJSON_GetArraySize(page) > 0 ? reply : NULL, "next");
    selection->limit -= cJSON_GetArraySize(page);
    for (cJSON *job; (job = cJSON_DetachItemFromArray(page, 0));)
        cJSON_AddItemToArray(jobs, job);
    cJSON_Delete(reply);
    return error;
}

static int fetch(struct api *api, struct selection *selection, cJSON *document)
{
    cJSON *jobs = cJSON_AddArrayToObject(document, "jobs");
    int error = 0;
    do
        error = fetch_page(api, selection, jobs);
    while (!error && !isnan(selection->before) && selection->limit > 0);
    cJSON_AddNumberToObject(document, "next", selection->before);
    return error;
}

static void print_table(const cJSON *jobs, double now_ms)
{
    struct table table = {.titles = {"ID", "<NAME", "<STATE", "<STARTED", "TIME", "<USER", "<KEY"}};
    const cJSON *job = NULL;
    cJSON_ArrayForEach (job, jobs) {
        double start_ms = json_number(job, "start_ms");
        double end_ms = job_is(job, "running") ? now_ms : json_number(job, "end_ms");
        TABLE_ADD(&table, json_digits(job, "id").text, json_string(job, "name"),
                  job_outcome(job).text, format_date(start_ms).text,
                  format_seconds((end_ms - start_ms) / 1000).text, json_string(job, "user"),
                  json_string(job, "key"));
    }
    table_finish(&table, stdout, 0, INT_MAX / 2);
}

static void print_list(struct api *api, const cJSON *document, bool filtered)
{
    cJSON *status = NULL;
    api_get(api, "/status", NULL, &status); /* the daemon's clock may differ from ours */
    print_table(json_at(document, "jobs"), json_number(status, "now_ms"));
    cJSON_Delete(status);
    fflush(stdout);
    if (json_count(document, "jobs") == 0)
        fputs(filtered ? "No job matches.\n" : "No jobs yet. Try: millimon run -- COMMAND\n",
              stderr);
    else if (json_number(document, "next") > 0)
        fprintf(stderr, "There are more: add --before %s, or --all.\n",
                json_digits(document, "next").text);
}

int command_jobs(int argc, char **argv)
{
    struct selection selection = {.limit = DEFAULT_LIMIT, .before = NAN};
    const struct argument options[] = {
        {"name", .most_bytes = SIZE_MAX, .text = &selection.name},
        {"key", .most_bytes = SIZE_MAX, .text = &selection.key},
        {"user", .most_bytes = SIZE_MAX, .text = &selection.user},
        {"limit", .least = 1, .most = 1e9, .whole = true, .number = &selection.limit},
        {"all", .flag = &(bool){false}, .take = lift_limit},
        {"before", .least = 1, .most = 1e14, .whole = true, .number = &selection.before},
        {0},
    };
    struct arguments arguments = {.help = help,
                                  .options = options,
                                  .context = &selection,
                                  .takes_url = true,
                                  .takes_json = true};
    if (!arguments_parse(&arguments, argc, argv))
        return arguments.status;
    bool filtered = selection.name || selection.key || selection.user || !isnan(selection.before);

    struct api api;
    cJSON *document = cJSON_CreateObject();
    int status = EXIT_SUCCESS;
    if (api_open(&api, arguments.url) != 0 || fetch(&api, &selection, document) != 0)
        status = complain("%s", api.error);
    else if (!arguments.json)
        print_list(&api, document, filtered);
    else
        json_show(document);
    cJSON_Delete(document);
    api_close(&api);
    return status;
}
