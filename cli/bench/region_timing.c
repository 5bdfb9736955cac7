#include "cli/bench/region_timing.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "cli/bench/interrupt.h"
#include "cli/client/job.h"
#include "cli/client/token.h"
#include "cli/files/beside.h"
#include "common/clock.h"

#define SOCKET_NAME "socket"

enum { PAUSE_MS = 5, PATIENCE_MS = 15000, SILENCE_MS = 1000 };

/* Not under the suite's base, which may be on a network or too deep for a socket's address. */
static int make_folder(struct region_timing *timing, struct failed_step *failure)
{
    const size_t most = PATHS_SOCKET_BYTES - sizeof "/" SOCKET_NAME PATHS_HTTP_SUFFIX;
    int error = scratch_open(&timing->scratch, scratch_default_base(), failure);
    if (!error && strlen(timing->scratch.path) <= most)
        return 0;
    scratch_close(&timing->scratch, failure);
    return scratch_open(&timing->scratch, P_tmpdir, failure);
}

static int await_service(struct region_timing *timing, struct failed_step *failure)
{
    int64_t deadline_ms = clock_now_ms() + PATIENCE_MS;
    while (!process_has_ended(&timing->process) && !interrupt_pending() &&
           clock_now_ms() < deadline_ms) {
        cJSON *reply = NULL;
        int error = api_get(&timing->api, "/status", NULL, &reply);
        cJSON_Delete(reply);
        if (!error)
            return 0;
        clock_pause_ms(PAUSE_MS);
    }
    process_stop(&timing->process);
    process_finish(&timing->process, &(struct reading){0}, failure);
    return failed_step_set(failure, -ECHILD, "cannot start a daemon for the comparison: %.*s",
                           (int)strcspn(failure->output, "\n"),
                           failure->output[0] ? failure->output : "it does not answer");
}

int region_timing_start(struct region_timing *timing, struct failed_step *failure)
{
    int error = make_folder(timing, failure);
    if (error)
        return error;
    struct scratch_path socket = scratch_path(&timing->scratch, SOCKET_NAME);
    struct scratch_path token = scratch_path(&timing->scratch, SOCKET_NAME TOKEN_SUFFIX);
    struct scratch_path state = scratch_path(&timing->scratch, "state");
    if ((error = token_provide(token.text)))
        return failed_step_set(failure, error, "cannot write a token in %s: %s",
                               timing->scratch.path, strerror(-error));
    if ((error = api_open_socket(&timing->api, socket.text)))
        return failed_step_set(failure, error, "%s", timing->api.error);
    char path[PATH_MAX];
    const char *program = beside_find("millimond", path) ? path : "millimond";
    struct process_plan plan = {
        .words = (const char *[]){program, "--socket", socket.text, "--state-dir", state.text,
                                  "--token-file", token.text, "--listen=127.0.0.1:0", NULL},
        .output = "/dev/null",
        .forget = "MILLIMON_",
        .variables = (struct variable[]){{"NOTIFY_SOCKET", NULL}, {0}},
    };
    error = process_start(&timing->process, &plan, failure);
    return error ? error : await_service(timing, failure);
}

int region_timing_stop(struct region_timing *timing, struct failed_step *failure)
{
    api_close(&timing->api);
    if (timing->process.pid) {
        process_stop(&timing->process);
        process_finish(&timing->process, &(struct reading){0}, &(struct failed_step){0});
    }
    return scratch_close(&timing->scratch, failure);
}

struct total {
    int jobs, running;
    double calls, wall_s, cpu_s;
};

static int add_job(struct api *api, const cJSON *job, const char *region, struct total *total)
{
    cJSON *reply = NULL;
    int error = api_get(api, "/regions", API_QUERY("job", json_digits(job, "id").text), &reply);
    const cJSON *row;
    cJSON_ArrayForEach (row, json_at(reply, "regions")) {
        if (strcmp(json_string(row, "name"), region) != 0)
            continue;
        total->calls += json_number(row, "count");
        total->wall_s += json_number(row, "total_s");
        total->cpu_s += json_number(row, "cpu_s");
    }
    cJSON_Delete(reply);
    total->jobs++;
    total->running += job_is(job, "running");
    return error;
}

/* Programs that a script runs one after another can be several jobs with one key. */
static int add_up(struct api *api, const char *key, const char *region, struct total *total)
{
    *total = (struct total){0};
    struct json_digits before = {""};
    int error = 0;
    do {
        cJSON *page = NULL;
        error =
            api_get(api, "/jobs",
                    API_QUERY("key", key, "before", before.text[0] ? before.text : NULL), &page);
        const cJSON *job;
        cJSON_ArrayForEach (job, json_at(page, "jobs"))
            error = error ? error : add_job(api, job, region, total);
        before = json_digits(page, "next");
        cJSON_Delete(page);
    } while (!error && before.text[0]);
    return error;
}

/* Every process has connected and exited by now, but the daemon may be a turn behind: so the
 * answer counts once it has been given twice. */
int region_timing_read(struct region_timing *timing, const char *key, const char *region,
                       struct reading *reading, struct failed_step *failure)
{
    int64_t start_ms = clock_now_ms();
    struct total total;
    for (struct total last = {0};; last = total) {
        if (interrupt_pending())
            return failed_step_set(failure, -EINTR, "interrupted");
        int error = add_up(&timing->api, key, region, &total);
        if (error)
            return failed_step_set(failure, error, "%s", timing->api.error);
        if (total.jobs && !total.running && !last.running && total.jobs == last.jobs &&
            total.calls == last.calls)
            break;
        if (!total.jobs && clock_now_ms() - start_ms > SILENCE_MS)
            return failed_step_set(failure, -ENOENT,
                                   "no process reported the kernel \"%s\"; is the program "
                                   "instrumented with libmillimon?",
                                   region);
        if (clock_now_ms() - start_ms > PATIENCE_MS)
            return failed_step_set(failure, -ETIMEDOUT,
                                   "the daemon does not see the program's end");
        clock_pause_ms(PAUSE_MS);
    }
    if (!(total.calls > 0))
        return failed_step_set(failure, -ENOENT, "the program completed no region \"%s\"", region);
    reading->wall_s = total.wall_s;
    reading->cpu_s = total.cpu_s;
    reading->peak_rss_kb = NAN;
    return 0;
}
