/* /status, /token and /healthz */
#include "daemon/http/routes/routes.h"
#include "daemon/model/jobs/queries/summary.h"
#include "daemon/store/store.h"

static cJSON *store_json(const struct store *store)
{
    struct store_status status = store_status(store);
    cJSON *object = json_object();
    json_set(object, "ok", json_bool(!status.error));
    json_set(object, "error", json_text(status.error));
    json_set(object, "size_bytes", json_unsigned(status.size_bytes));
    json_set(object, "commits", json_unsigned(status.commits));
    json_set(object, "retain_days", json_unsigned(status.retain_days));
    return object;
}

static cJSON *limits_json(const struct limits *limits)
{
    static const struct {
        const char *name;
        uint64_t value;
    } fixed[] = {
        {"frame_bytes", FRAME_MAX_BYTES},
        {"name_bytes", FRAME_MAX_TEXT_BYTES},
        {"process_regions", FRAME_MAX_REGIONS},
        {"process_threads", FRAME_MAX_THREADS},
        {"process_shares", STREAM_MAX_SHARES},
        {"process_stats", FRAME_MAX_STATS},
        {"process_phases", PHASES_MAX},
        {"job_notes", ANNOTATIONS_MAX},
        {"job_memos", MEMOS_MAX},
        {"profile_name_bytes", CALLTREE_MAX_NAME_BYTES},
        {"benchmark_instances", BENCHMARK_MAX_INSTANCES},
        {"instance_variants", BENCHMARK_MAX_VARIANTS},
        {"reply_bins", SUMMARY_MAX_BINS},
        {"http_wait_ms", QUERY_MAX_WAIT_MS},
        {"http_idle_s", HTTP_IDLE_TIMEOUT_S},
    };
    cJSON *object = json_object();
#define SET_LIMIT(name, initial, meaning) json_set(object, #name, json_unsigned(limits->name));
    LIMITS(SET_LIMIT)
    for (size_t i = 0; i < sizeof fixed / sizeof fixed[0]; i++)
        json_set(object, fixed[i].name, json_unsigned(fixed[i].value));
    return object;
}

static cJSON *counters_json(const struct counters *counters)
{
    cJSON *object = json_object();
    for (enum loss kind = 0; kind < LOSS_KINDS; kind++)
        json_set(object, loss_kinds[kind].name, json_unsigned(counters->losses[kind]));
#define SET_COUNTER(name, counted) json_set(object, #name, json_unsigned(counters->name));
    COUNTERS(COUNTER_SKIP, SET_COUNTER)
    return object;
}

int answer_status(const struct question *question, struct reply *reply)
{
    const struct model *model = question->model;
    cJSON *object = json_object();
    json_set(object, "version", json_text(MILLIMON_VERSION_STRING));
    json_set(object, "url", json_text(question->url));
    json_set(object, "now_ms", json_signed(question->now_ms));
    json_set(object, "timeline_offset_ms", json_signed(model->offset_ms));
    json_set(object, "jobs_running", json_unsigned(model->running_jobs));
    json_set(object, "processes_running", json_unsigned(model->running_processes));
    json_set(object, "store", store_json(question->store));
    json_set(object, "limits", limits_json(&model->limits));
    json_set(object, "counters", counters_json(&model->counters));
    cJSON *of_jobs = json_set(object, "job_counters", json_array());
    for (enum loss kind = 0; kind < LOSS_KINDS; kind++)
        json_push(of_jobs, json_text(loss_kinds[kind].name));
    return reply_json(reply, object);
}

int answer_token(const struct question *question, struct reply *reply)
{
    cJSON *object = json_object();
    json_set(object, "token", json_text(question->token));
    return reply_json(reply, object);
}

int answer_health(const struct question *question, struct reply *reply)
{
    (void)question;
    cJSON *object = json_object();
    json_set(object, "ok", json_bool(true));
    return reply_json(reply, object);
}
