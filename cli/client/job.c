#include "cli/client/job.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "cli/client/daemon.h"
#include "cli/client/replies.h"
#include "common/alloc.h"
#include "common/clock.h"
#include "proto/frames/id.h"

enum { STRAGGLERS_MS = 500, STRAGGLERS_RETRY_MS = 25 };

int job_find(struct api *api, const char *filter, const char *value, struct json_digits *id)
{
    cJSON *reply = NULL;
    int error = api_get(api, "/jobs", API_QUERY(filter, value, "limit", "1"), &reply);
    *id = json_digits(cJSON_GetArrayItem(json_at(reply, "jobs"), 0), "id");
    cJSON_Delete(reply);
    if (error || id->text[0])
        return error;
    return fail(api->error, -ENOENT, "there is no such job; millimon jobs lists them");
}

int job_find_own(struct api *api, const struct own_job *own, struct json_digits *id)
{
    int error = job_find(api, "stream", id_format(own->stream).text, id);
    if (error != -EINVAL)
        return error;
    /* The first release's daemon knows only pids, and every container has the same ones. */
    pid_t daemon = 0;
    if (daemon_identify(api->socket, &daemon, &(uid_t){0}) == 0 && daemon == 0)
        return fail(api->error, -EINVAL,
                    "the daemon at %s cannot tell jobs in pid namespaces apart; upgrade millimond",
                    api->socket);
    return job_find(api, "pid", format_figure("%d", own->root).text, id);
}

void job_await_end(struct api *api, const char *job)
{
    for (int64_t give_up_ms = clock_now_ms() + STRAGGLERS_MS; clock_now_ms() < give_up_ms;) {
        cJSON *reply = NULL;
        api_get(api, "/jobs", API_QUERY("job", job), &reply);
        bool runs = job_is(cJSON_GetArrayItem(json_at(reply, "jobs"), 0), "running");
        cJSON_Delete(reply);
        if (!runs)
            return;
        clock_pause_ms(STRAGGLERS_RETRY_MS);
    }
}

int job_fetch_more(struct api *api, const char *route, const char *const *query, cJSON *document)
{
    cJSON *reply = NULL;
    int error = api_get(api, route, query, &reply);
    cJSON_AddItemToObjectCS(document, route + 1, reply);
    return error;
}

/* The first release's daemon gives few verdicts, so the model here makes them from its replies. */
static void judge(cJSON **document)
{
    if (json_at(*document, "report.verdicts"))
        return;
    struct job *job = replies_to_job(*document);
    cJSON_Delete(*document);
    *document = replies_of_job(job);
    job_destroy(job);
}

static void explain_absence(struct api *api, const char *job, int error)
{
    if (error == -ENOENT && job)
        fail(api->error, error, "there is no job \"%.200s\"; millimon jobs lists them", job);
    else if (error == -ENOENT)
        fail(api->error, error, "there is no job yet; try millimon run -- COMMAND");
}

int job_fetch(struct api *api, const char *job, cJSON **document)
{
    *document = alloc_checked(cJSON_CreateObject());
    int error = job_fetch_more(api, "/report", API_QUERY("job", job), *document);
    /* By id from here on: a newer job may appear at any moment. */
    struct json_digits id = json_digits(*document, "report.job.id");
    error = error ? error : job_fetch_more(api, "/regions", API_QUERY("job", id.text), *document);
    error = error ? error : job_fetch_more(api, "/usage", API_QUERY("job", id.text), *document);
    explain_absence(api, job, error);
    if (error) {
        cJSON_Delete(*document);
        *document = NULL;
    } else {
        judge(document);
    }
    return error;
}

int job_fetch_report(struct api *api, const char *job, cJSON **document)
{
    *document = alloc_checked(cJSON_CreateObject());
    int error = job_fetch_more(api, "/report", API_QUERY("job", job), *document);
    explain_absence(api, job, error);
    if (!error)
        judge(document);
    return error;
}

double job_until_ms(const cJSON *document)
{
    return json_number(document, "report.job.start_ms") +
           1000 * json_number(document, "report.wall_s");
}

const char *job_last_phase(const cJSON *document, const cJSON *process)
{
    const cJSON *last = NULL;
    const cJSON *phase = NULL;
    if (json_count(process, "phases") == 0)
        return NULL;
    cJSON_ArrayForEach (phase, json_at(document, "usage.phases"))
        if (json_number(phase, "pid") == json_number(process, "pid") &&
            strcmp(json_string(phase, "host"), json_string(process, "host")) == 0 &&
            !(json_number(phase, "start_ms") < json_number(last, "start_ms")))
            last = phase;
    return last ? json_string(last, "name") : NULL;
}

const char *job_explain_loss(const cJSON *report, const cJSON *loss)
{
    return json_string(cJSON_GetObjectItemCaseSensitive(json_at(report, "notices"), loss->string),
                       "");
}

const char *job_explain_ending(const cJSON *report)
{
    const cJSON *finding = NULL;
    cJSON_ArrayForEach (finding, json_at(report, "findings"))
        if (strcmp(json_string(finding, "kind"), "time_limit") == 0)
            return json_string(finding, "summary");
    return json_string(report, "verdicts.ending.summary");
}

double job_region_self_s(const cJSON *region)
{
    return json_number(region, "self_s") + fmax(0, json_number(region, "open_self_s"));
}

bool job_is(const cJSON *item, const char *state)
{
    return strcmp(json_string(item, "state"), state) == 0;
}

struct figure job_outcome(const cJSON *item)
{
    double number = json_number(item, "signal");
    const char *name = number > 0 && number < INT_MAX ? signal_name((int)number) : NULL;
    if (job_is(item, "killed") && name)
        return format_figure("killed by %s", name);
    if (job_is(item, "killed") && number > 0)
        return format_figure("killed by signal %.0f", number);
    if (job_is(item, "finished") && json_at(item, "exit_code"))
        return format_figure("exit %s", json_digits(item, "exit_code").text);
    return format_figure("%s",
                         json_at(item, "unwatched") ? "unwatched" : json_string(item, "state"));
}

struct label job_process_label(const cJSON *process)
{
    struct label label;
    struct json_digits rank = json_digits(process, "rank");
    if (json_at(process, "folded"))
        snprintf(label.text, sizeof label.text, "(%s others)", json_digits(process, "folded").text);
    else
        snprintf(label.text, sizeof label.text, "%.255s[%s]%s%s", json_string(process, "name"),
                 json_digits(process, "pid").text, rank.text[0] ? " rank " : "", rank.text);
    size_t used = strlen(label.text);
    if (json_at(process, "host"))
        snprintf(label.text + used, sizeof label.text - used, " on %s",
                 json_string(process, "host"));
    return label;
}

struct label job_stack_label(const cJSON *names)
{
    static const char separator[] = " > ";
    struct label label = {""};
    size_t needed = sizeof "...";
    const cJSON *name = NULL;
    cJSON_ArrayForEach (name, names)
        needed += strlen(json_string(name, "")) + strlen(separator);
    cJSON_ArrayForEach (name, names) {
        size_t used = strlen(label.text);
        if (needed > sizeof label.text && name->next) {
            needed -= strlen(json_string(name, "")) + strlen(separator);
            snprintf(label.text, sizeof label.text, "...");
        } else {
            snprintf(label.text + used, sizeof label.text - used, "%s%s", used ? separator : "",
                     json_string(name, ""));
        }
    }
    return label;
}
