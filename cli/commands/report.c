#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/client/job.h"
#include "cli/commands/commands.h"
#include "cli/report/folders.h"
#include "cli/report/report.h"
#include "cli/terminal/arguments.h"
#include "cli/terminal/complain.h"
#include "daemon/model/jobs/job.h"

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
static int print_json(cJSON *document)
{
    cJSON *report = cJSON_GetObjectItem(document, "report");
    cJSON_AddItemToObjectCS(report, "regions", cJSON_DetachItemFromObject(document, "regions"));
    cJSON_AddItemToObjectCS(report, "usage", cJSON_DetachItemFromObject(document, "usage"));
    return json_show(report) == 0 ? EXIT_SUCCESS : complain("out of memory");
}

/* `folders` is where the job came from, or NULL. */
static int print(struct api *api, const char *job, const struct folders *folders, bool json)
{
    cJSON *document = NULL;
    if (job_fetch(api, job, &document) != 0)
        return complain("%s", api->error);
    if (folders)
        cJSON_AddNumberToObject(cJSON_GetObjectItem(document, "report"), "skipped_files",
                                (double)folders->skipped);
    struct json_digits id = json_digits(document, "report.job.id");
    if (!json &&
        job_fetch_more(api, "/profile", API_QUERY("job", folders ? NULL : id.text), document) != 0)
        complain("leaving out the profile: %s", api->error);
    if (!json)
        report_print(stdout, document);
    int status = json ? print_json(document) : EXIT_SUCCESS;
    cJSON_Delete(document);
    return status;
}

static int report_from_daemon(const struct arguments *arguments)
{
    struct api api;
    int status = api_open(&api, arguments->url) == 0
                     ? print(&api, arguments->job, NULL, arguments->json)
                     : complain("%s", api.error);
    api_close(&api);
    return status;
}

static bool is_wanted(const struct job *job, const char *wanted)
{
    for (size_t i = 0; wanted && i < job->node_count; i++) {
        const struct job_info *info = &job->nodes[i]->info;
        if ((info->key && strcmp(info->key, wanted) == 0) || strcmp(info->name, wanted) == 0)
            return true;
    }
    return !wanted;
}

static int print_folders(const struct folders *folders, const struct arguments *arguments)
{
    int printed = 0, status = EXIT_SUCCESS;
    for (size_t next = 0; next < folders->count && status == EXIT_SUCCESS;) {
        struct job *job = folders_next_job(folders, &next);
        if (is_wanted(job, arguments->job)) {
            if (printed++ && !arguments->json)
                fputs("\n========================================\n\n", stdout);
            struct api api;
            status = api_open_job(&api, job) == 0 ? print(&api, NULL, folders, arguments->json)
                                                  : complain("%s", api.error);
            api_close(&api);
        }
        job_destroy(job);
    }
    if (printed > 1 && !arguments->json)
        printf("\nThese are %d different jobs; --job NAME or --job KEY picks among them.\n",
               printed);
    if (printed)
        return status;
    return folders->count ? complain("no job there has the name or key \"%s\"", arguments->job)
                          : complain("found no report; millimon run --output DIR keeps one");
}

static int report_from_files(const struct arguments *arguments, char **paths)
{
    struct folders folders = {0};
    folders_read(&folders, paths);
    int status = print_folders(&folders, arguments);
    folders_free(&folders);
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
        (!arguments.url && folders_have_reports(words[0])))
        return arguments.url
                   ? arguments_error(argv[0], "--url does not go with DIR; name a job by --job")
                   : report_from_files(&arguments, words);
    arguments.job = words[0];
    return report_from_daemon(&arguments);
}
