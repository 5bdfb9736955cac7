#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/client/job.h"
#include "cli/commands/commands.h"
#include "cli/report/edit.h"
#include "cli/report/merge.h"
#include "cli/report/report.h"
#include "cli/terminal/arguments.h"
#include "cli/terminal/complain.h"

static const char help[] =
    "usage: millimon report [JOB] [--json] [--url URL]\n"
    "       millimon report DIR... [--json] [--job JOB]\n\n"
    "Says how a job ended, where its time and memory went, whether it leaks, and\n"
    "what it was doing last. JOB is an id, or a name for the newest job of that\n"
    "name; by default it is your newest job. It may still be running.\n\n"
    "DIR holds what millimon run --output kept. The nodes of each job in it are\n"
    "merged, with no daemon. A word is a DIR if it has a slash, or names a folder\n"
    "that holds such reports.\n\n"
    "  --job JOB     a job, whatever it looks like; with DIR, a name or a key\n"
    "  --json        print the daemon's /report, with its /regions and /usage under\n"
    "                the keys \"regions\" and \"usage\"; a line for each job\n" ARGUMENTS_URL_HELP
    "\n"
    "Examples:\n"
    "  millimon report\n"
    "  millimon report simulation --json | jq .peak.rss_kb\n"
    "  millimon report /scratch/reports/\n";

/* A script can read the JSON as it reads /report. */
static int print(cJSON *document, bool json)
{
    if (!json) {
        report_print(stdout, document);
        return EXIT_SUCCESS;
    }
    cJSON *report = edit_at(document, "report");
    edit_set(report, "regions", cJSON_DetachItemFromObject(document, "regions"));
    edit_set(report, "usage", cJSON_DetachItemFromObject(document, "usage"));
    return json_show(report) == 0 ? EXIT_SUCCESS : complain("out of memory");
}

static int report_from_daemon(const struct arguments *arguments)
{
    struct api api;
    cJSON *document = NULL;
    bool fetched =
        api_open(&api, arguments->url) == 0 && job_fetch(&api, arguments->job, &document) == 0;
    if (fetched && !arguments->json &&
        job_fetch_more(&api, "/profile",
                       API_QUERY("job", json_digits(document, "report.job.id").text),
                       document) != 0)
        complain("leaving out the profile: %s", api.error);
    int status = fetched ? print(document, arguments->json) : complain("%s", api.error);
    cJSON_Delete(document);
    api_close(&api);
    return status;
}

static bool is_wanted(const struct part *parts, size_t count, const char *job)
{
    for (const struct part *part = parts; job && part < parts + count; part++)
        if (strcmp(part->key, job) == 0 ||
            strcmp(json_string(part->document, "report.job.name"), job) == 0)
            return true;
    return !job;
}

static int print_shelf(const struct shelf *shelf, const struct arguments *arguments)
{
    int printed = 0;
    for (size_t first = 0, count; first < shelf->count; first += count) {
        count = shelf_job_length(shelf, first);
        if (!is_wanted(shelf->parts + first, count, arguments->job))
            continue;
        if (printed++ && !arguments->json)
            fputs("\n========================================\n\n", stdout);
        cJSON *document = merge_parts(shelf->parts + first, count);
        edit_number(edit_at(document, "report"), "skipped_files", (double)shelf->skipped);
        int status = document ? print(document, arguments->json) : complain("out of memory");
        cJSON_Delete(document);
        if (status != EXIT_SUCCESS)
            return status;
    }
    if (printed > 1 && !arguments->json)
        printf("\nThese are %d different jobs; --job NAME or --job KEY picks among them.\n",
               printed);
    if (printed)
        return EXIT_SUCCESS;
    return shelf->count ? complain("no job there has the name or key \"%s\"", arguments->job)
                        : complain("found no report; millimon run --output DIR keeps one");
}

static int report_from_files(const struct arguments *arguments, char **paths)
{
    struct shelf shelf = {0};
    for (; *paths; paths++)
        shelf_read(&shelf, *paths);
    shelf_sort(&shelf);
    int status = print_shelf(&shelf, arguments);
    shelf_free(&shelf);
    return status;
}

static bool is_path(const char *word)
{
    return strchr(word, '/') || strcmp(word, ".") == 0 || strcmp(word, "..") == 0;
}

int command_report(int argc, char **argv)
{
    const char *job = NULL;
    const struct argument options[] = {{"job", .text = &job}, {0}};
    struct arguments arguments = {.help = help,
                                  .options = options,
                                  .takes_url = true,
                                  .takes_json = true,
                                  .leaves_operands = true};
    if (!arguments_parse(&arguments, argc, argv))
        return arguments.status;
    arguments.job = job;
    if (job && !job[0])
        return arguments_error(argv[0], "JOB is empty; it is an id or a name");
    char **words = arguments.operands;
    if (!words[0])
        return report_from_daemon(&arguments);
    if (!words[0][0])
        return arguments_error(argv[0], "JOB is empty; it is an id or a name");
    for (char **word = words + 1; *word; word++)
        if (!is_path(*word) && access(*word, F_OK) != 0)
            return arguments_error(argv[0], "unexpected argument \"%s\": it is no folder", *word);
    if (words[1] || arguments.job || is_path(words[0]) ||
        (!arguments.url && shelf_has_reports(words[0])))
        return arguments.url
                   ? arguments_error(argv[0], "--url does not go with DIR; name a job by --job")
                   : report_from_files(&arguments, words);
    arguments.job = words[0];
    return report_from_daemon(&arguments);
}
