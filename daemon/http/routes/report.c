/* /report */
#include "daemon/http/routes/report.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "daemon/http/routes/fields.h"
#include "daemon/model/findings/forecast.h"
#include "daemon/model/findings/growth.h"
#include "daemon/model/jobs/watermark.h"

/* What is known of one process's events. Of an empty digest only the count is set. */
struct digests {
    struct digest all, leak;
};

static cJSON *usage_json(const int64_t value[USAGE_FIELDS], unsigned first, unsigned last)
{
    cJSON *object = json_object();
    for (unsigned field = first; field <= last; field++)
        json_set(object, usage_metrics[field].key,
                 usage_is_time(field) ? json_measured_seconds(value[field])
                                      : json_measured(value[field]));
    return object;
}

/* How far a field rose from the first recorded event to the last, in seconds; NaN if unknown. */
static double span_s(const struct digest *digest, unsigned field, double per_second)
{
    if (digest->count < 2 || !event_has(&digest->first, field) || !event_has(&digest->last, field))
        return NAN;
    int64_t span = wrapping_subtract(digest->last.value[field], digest->first.value[field]);
    return span < 0 ? NAN : (double)span / per_second;
}

static cJSON *events_json(const struct events *events, const struct digest *digest)
{
    uint64_t count = events_count(events);
    /* Each step between recorded events also stands for those that sampling left out. */
    double steps = digest->count < 2
                       ? NAN
                       : (double)(digest->count - 1) * (double)count / (double)events->settled;
    double wall_s = span_s(digest, EVENT_WALL_NS, NS_PER_S);
    if (isnan(wall_s))
        wall_s = span_s(digest, EVENT_TIME_MS, 1000);

    cJSON *object = json_object();
    json_set(object, "count", json_unsigned(count));
    json_set(object, "last", count > 0 ? json_unsigned(events->highest) : json_null());
    json_set(object, "first",
             digest->count > 0 ? json_unsigned(digest->first.number) : json_null());
    json_set(object, "dropped", json_unsigned(events->dropped));
    json_set(object, "thinned", json_unsigned(events->thinned));
    json_set(object, "per_second", json_real(wall_s > 0 ? steps / wall_s : NAN));
    json_set(object, "cpu_s_per_event", json_real(span_s(digest, EVENT_CPU_NS, NS_PER_S) / steps));
    return object;
}

/* Sets the item of a memory field or a stat. */
static void set_field(cJSON *object, const struct process *process, unsigned field, cJSON *item)
{
    if (field < EVENT_FIRST_STAT) {
        json_set(object, event_keys[field], item);
        return;
    }
    char *key = stat_key(process->stat_names[field - EVENT_FIRST_STAT]);
    json_set_copy(object, key, item);
    free(key);
}

static cJSON *peak_json(const struct process *process, const struct digest *digest)
{
    cJSON *object = json_object();
    for (unsigned field = EVENT_VMEM_KB; field < EVENT_FIRST_STAT + process->stat_count; field++) {
        cJSON *peak;
        if (digest_measured(digest, field))
            peak = json_signed(digest->peak[field]);
        else if (field < EVENT_FIRST_STAT)
            peak = json_measured(process->usage.peak[USAGE_VMEM_KB + field - EVENT_VMEM_KB]);
        else
            peak = json_null();
        set_field(object, process, field, peak);
    }
    return object;
}

static cJSON *leak_json(const struct process *process, const struct digest *digest)
{
    cJSON *object = json_object();
    for (unsigned field = EVENT_VMEM_KB; field < EVENT_FIRST_STAT + process->stat_count; field++) {
        struct trend trend = digest_trend(digest, field);
        cJSON *fit = json_object();
        json_set(fit, "per_event", json_real(trend_slope(&trend)));
        json_set(fit, "stderr", json_real(trend_stderr(&trend)));
        json_set(fit, "points", json_unsigned((uint64_t)trend.points));
        set_field(object, process, field, fit);
    }
    return object;
}

static cJSON *jump_json(const struct jump *jump)
{
    cJSON *object = json_object();
    json_set(object, "event", json_unsigned(jump->event));
    json_set(object, "from", json_unsigned(jump->from));
    json_set(object, "rss_kb", json_signed(jump->rss_kb));
    return object;
}

static cJSON *jumps_json(const struct digest *digest)
{
    cJSON *array = json_array();
    for (unsigned i = 0; digest->count > 0 && i < digest->jump_count; i++)
        json_push(array, jump_json(&digest->jumps[i]));
    return array;
}

static cJSON *growth_json(const struct events *events, const struct digests *digests,
                          uint64_t leak_from)
{
    const struct digest *all = &digests->all;
    struct trend trend = digest_trend(&digests->leak, EVENT_RSS_KB);
    struct growth growth = {
        .slope = trend_slope(&trend),
        .standard_error = trend_stderr(&trend),
        .points = trend.points,
        .first = fmax((double)leak_from, all->count > 0 ? (double)all->first.number : 0),
        .last = (double)events->highest,
    };
    const struct jump *largest = NULL;
    for (unsigned i = 0; all->count > 0 && i < all->jump_count; i++) {
        const struct jump *jump = &all->jumps[i];
        double middle = ((double)jump->from + (double)jump->event) / 2;
        if (jump->from >= leak_from && growth_note_rise(&growth, (double)jump->rss_kb, middle))
            largest = jump;
    }
    growth_judge(&growth);
    cJSON *object = json_object();
    json_set(object, "verdict", json_text(growth_names[growth.verdict]));
    json_set(object, "rise_kb", json_real(growth.rise_kb));
    json_set(object, "jump", largest ? jump_json(largest) : json_null());
    json_set(object, "jump_share",
             json_real(growth.verdict == GROWTH_JUMP ? growth.jump_share : NAN));
    return object;
}

static cJSON *phases_json(const struct process *process, int64_t now_ms)
{
    struct reading now = process_reading(process, life_until_ms(&process->life, now_ms));
    cJSON *array = json_array();
    for (size_t i = 0; i < process->phases.count; i++) {
        struct phase phase = phases_get(&process->phases, i, &now);
        cJSON *object = json_push(array, json_object());
        json_set(object, "name", json_text(phase.name));
        json_set(object, "count", json_unsigned(phase.count));
        json_set(object, "cpu_s",
                 phase.cpu_measured ? json_signed_seconds(phase.cpu_ns) : json_null());
        json_set(object, "wall_s", json_signed_seconds(phase.wall_ns));
        for (unsigned field = 0; field < MEMORY_FIELDS; field++)
            json_set(object, usage_metrics[USAGE_VMEM_KB + field].key,
                     phase.memory_measured[field] ? json_signed(phase.memory_kb[field])
                                                  : json_null());
    }
    return array;
}

/* Stops once past max_bytes: thousands of deep stacks of long names would not fit in memory. */
static cJSON *open_regions_json(const struct process *process, size_t max_bytes)
{
    struct bytes list = {0};
    const struct stream *stream = process_own_stream(process);
    for (size_t i = 0; stream && i < stream->thread_count && list.size <= max_bytes; i++) {
        const struct thread *thread = &stream->threads[i];
        if (thread->depth == 0)
            continue;
        cJSON *object = json_object();
        json_set(object, "thread", json_unsigned(thread->tid));
        json_set(object, "name", json_text(thread->name));
        json_set(object, "stack", stack_json(stream, thread));
        json_list_push(&list, object);
    }
    return json_list_finish(&list);
}

static cJSON *process_json(const struct question *question, const struct process *process,
                           const struct digests *digests)
{
    cJSON *object = json_object();
    set_process(object, process);
    json_set(object, "name", json_text(process->name));
    json_set(object, "parent_pid",
             process->parent_pid ? json_unsigned(process->parent_pid) : json_null());
    if (process->folded > 0)
        json_set(object, "folded", json_unsigned(process->folded));
    set_life(object, &process->life);
    json_set(object, "cpu_s", json_measured_seconds(process_cpu_ns(process)));
    enum frame_source source = job_source(process->job);
    json_set(object, "busy_s",
             process->busy[source] || process->busy_ns[source]
                 ? json_seconds(process->busy_ns[source])
                 : json_null());
    json_set(object, "last_event_ms",
             process->last_event_ms ? json_signed(process->last_event_ms) : json_null());
    json_set(object, "events", events_json(&process->events, &digests->all));
    json_set(object, "peak", peak_json(process, &digests->all));
    json_set(object, "leak", leak_json(process, &digests->leak));
    json_set(object, "growth", growth_json(&process->events, digests, question->query->leak_from));
    json_set(object, "jumps", jumps_json(&digests->all));
    json_set(object, "phases", phases_json(process, question->now_ms));
    json_set(object, "open_regions", open_regions_json(process, question->max_bytes));
    /* A total never falls, so its peak is its last value. */
    cJSON *usage = json_set(object, "usage", json_object());
    json_set(usage, "peak", usage_json(process->usage.peak, USAGE_VMEM_KB, USAGE_THREADS));
    json_set(usage, "io", usage_json(process->usage.peak, USAGE_RCHAR_BYTES, USAGE_WRITE_BYTES));
    return object;
}

/* Lists the processes and raises `peak` to their events' peaks. Returns 0 or a route's error. */
static int list_processes(const struct question *question, struct bytes *list,
                          int64_t peak[USAGE_FIELDS])
{
    int result = 0;
    for (size_t i = 0; i < question->job->process_count; i++) {
        struct process *process = question->job->processes[i];
        bool listed = question_covers(question, process);
        struct digests digests;
        int error = events_digest(&process->events, 0, &digests.all);
        if (error == 0 && listed)
            error = events_digest(&process->events, question->query->leak_from, &digests.leak);
        if (error < 0)
            result = error;
        /* It goes on, so that one trip to the store brings what every process lacks. */
        if (result < 0)
            continue;
        for (unsigned field = 0; field < MEMORY_FIELDS; field++) {
            if (digest_measured(&digests.all, EVENT_VMEM_KB + field))
                peak[field] = max_i64(peak[field], digests.all.peak[EVENT_VMEM_KB + field]);
        }
        if (listed)
            json_list_push(list, process_json(question, process, &digests));
        if (list->size > question->max_bytes)
            return -EMSGSIZE;
    }
    return result;
}

static cJSON *cgroup_json(struct job *job)
{
    struct leak leak = {0};
    if (job->cgroup.limit_kb >= 0)
        job_leak(job, &leak);
    cJSON *object = json_object();
    json_set(object, "limit_kb", json_measured(job->cgroup.limit_kb));
    json_set(object, "used_kb", json_measured(job->cgroup.used_kb));
    json_set(object, "oom_kills", json_measured(job->cgroup.oom_kills));
    json_set(object, "limit_in_s", json_real(job_seconds_to_limit(job, &leak)));
    return object;
}

int answer_report(const struct question *question, struct reply *reply)
{
    struct job *job = question->job;
    job_refresh(job, REFRESH_TOTALS);
    if (question->query->format == FORMAT_PERFMONMT)
        return report_as_perfmonmt(question, reply);
    int64_t peak[USAGE_FIELDS];
    for (unsigned field = 0; field < USAGE_FIELDS; field++)
        peak[field] = job->usage.peak[field];
    struct bytes processes = {0};
    int error = list_processes(question, &processes, peak);
    if (error < 0) {
        bytes_free(&processes);
        return error;
    }
    const struct life *life = &job->info.life;
    int64_t wall_ms = max_i64(life_until_ms(life, question->now_ms) - life->start_ms, 0);
    cJSON *object = json_object();
    json_set(object, "job", job_json(&job->info));
    json_set(object, "cpu_s", json_measured_seconds(job_cpu_ns(job)));
    json_set(object, "wall_s", json_seconds((uint64_t)wall_ms * NS_PER_MS));
    json_set(object, "peak", usage_json(peak, USAGE_VMEM_KB, USAGE_SWAP_KB));
    json_set(object, "io", usage_json(peak, USAGE_RCHAR_BYTES, USAGE_WRITE_BYTES));
    enum frame_source source = job_source(job);
    json_set(object, "source", json_text(source_names[source]));
    json_set(object, "busy_s",
             job->busy[source] ? json_seconds(job->busy_ns[source]) : json_null());
    json_set(object, "imbalance", imbalance_json(job));
    json_set(object, "cgroup", cgroup_json(job));
    cJSON *notices = json_set(object, "notices", json_object());
    for (size_t i = 0; i < job->diagnostics.count; i++)
        json_set_copy(notices, job->diagnostics.list[i].topic,
                      json_text(job->diagnostics.list[i].message));
    json_set(object, "leak_from", json_unsigned(question->query->leak_from));
    json_set(object, "processes", json_list_finish(&processes));
    return reply_json(reply, object);
}
