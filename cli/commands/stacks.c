/* millimon stacks */
#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "cli/commands/commands.h"
#include "cli/observe/script/message.h"
#include "cli/report/chosen.h"
#include "cli/report/report.h"
#include "cli/terminal/arguments.h"
#include "common/clock.h"

static const char help[] =
    "usage: millimon stacks [JOB] [--json] [--url URL]\n\n"
    "Shows where each thread of a job is, with equal stacks merged. A job of yours\n"
    "that runs on this machine is captured now, which pauses its running threads for\n"
    "a moment. Of any other it shows the last capture. JOB is an id, a name, or a\n"
    "folder of kept reports; by default it is your newest job.\n\n"
    "  --json        print the daemon's /stacks, which has the earlier captures "
    "too\n" ARGUMENTS_URL_HELP "\nExamples:\n"
    "  millimon stacks\n"
    "  millimon stacks /scratch/reports/ --json | jq '.captures[0].groups[].state'\n";

/* Reading a large program's debug information takes a while. */
enum { PATIENCE_MS = 30000, RETRY_MS = 20 };

/* Returns how many threads the observers have captured. */
static double ask_observers(const cJSON *stacks)
{
    double threads = 0;
    const char *cause = NULL;
    const cJSON *observer = NULL;
    cJSON_ArrayForEach (observer, json_at(stacks, "observers")) {
        uint8_t id[FRAME_ID_BYTES];
        uint32_t count = 0;
        const char *failure =
            id_parse(json_string(observer, ""), id)
                ? message_tell(id, &(struct message){.type = MESSAGE_STACKS}, &count)
                : "the daemon's reply is malformed";
        cause = failure      ? failure
                : count == 0 ? "millimon report says why it has no threads"
                             : cause;
        threads += count;
    }
    if (cause)
        complain("%s: %s", threads > 0 ? "part of the job is left out" : "no new capture", cause);
    return threads;
}

static double threads_since(const cJSON *stacks, double since_ms)
{
    double threads = 0;
    const cJSON *capture = NULL, *group = NULL;
    cJSON_ArrayForEach (capture, json_at(stacks, "captures"))
        if (json_number(capture, "time_ms") > since_ms)
            cJSON_ArrayForEach (group, json_at(capture, "groups"))
                threads += json_count(group, "threads");
    return threads;
}

static int capture_now(struct chosen_job *chosen, cJSON **stacks)
{
    double since_ms =
        fmax(0, json_number(cJSON_GetArrayItem(json_at(*stacks, "captures"), 0), "time_ms"));
    double threads = ask_observers(*stacks);
    int error = 0;
    for (int64_t until_ms = clock_now_ms() + PATIENCE_MS;
         !error && threads_since(*stacks, since_ms) < threads;) {
        if (clock_now_ms() > until_ms) {
            complain("not all of the new capture has reached the daemon");
            break;
        }
        clock_pause_ms(RETRY_MS);
        cJSON_Delete(*stacks);
        *stacks = NULL;
        error = chosen_get(chosen, "/stacks", NULL, stacks);
    }
    return error;
}

static int show(const cJSON *stacks, bool json)
{
    const cJSON *newest = cJSON_GetArrayItem(json_at(stacks, "captures"), 0);
    if (json)
        json_show(stacks);
    else if (newest)
        report_capture(stdout, newest, INT_MAX, INT_MAX);
    else
        return complain(
            "the job has no captured stacks; millimon run takes them when a job stalls or is told "
            "to end, and with --diagnose when it crashes");
    return EXIT_SUCCESS;
}

int command_stacks(int argc, char **argv)
{
    struct arguments arguments = {
        .help = help, .takes_url = true, .takes_json = true, .takes_job = true};
    if (!arguments_parse(&arguments, argc, argv))
        return arguments.status;
    struct chosen_job chosen;
    cJSON *stacks = NULL;
    int error = chosen_open(&chosen, arguments.job, arguments.url);
    error = error ? error : chosen_get(&chosen, "/stacks", NULL, &stacks);
    error = error ? error : capture_now(&chosen, &stacks);
    int status = error ? complain("%s", chosen.api.error) : show(stacks, arguments.json);
    cJSON_Delete(stacks);
    chosen_close(&chosen);
    return status;
}
