/* /report */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "daemon/http/routes/fields.h"
#include "daemon/model/findings/findings.h"
#include "daemon/model/findings/sizing.h"
#include "daemon/model/jobs/nodes.h"
#include "daemon/model/jobs/recording/watermark.h"

enum { REPORT_SLOWEST_EVENTS = 10 };

static cJSON *usage_json(const int64_t value[USAGE_FIELDS], unsigned first, unsigned last)
{
    cJSON *object = json_object();
    for (unsigned field = first; field <= last; field++)
        json_set(object, usage_metrics[field].key,
                 usage_is_time(field) ? json_measured_seconds(value[field])
                                      : json_measured(value[field]));
    return object;
}

static cJSON *events_json(const struct event_figures *figures)
{
    cJSON *object = json_object();
    json_set(object, "count", json_unsigned(figures->count));
    json_set(object, "last", figures->count > 0 ? json_unsigned(figures->last) : json_null());
    json_set(object, "latest", figures->count > 0 ? json_unsigned(figures->latest) : json_null());
    json_set(object, "by_arrival", json_bool(figures->by_arrival));
    json_set(object, "first", figures->any_recorded ? json_unsigned(figures->first) : json_null());
    json_set(object, "dropped", json_unsigned(figures->dropped));
    json_set(object, "thinned", json_unsigned(figures->thinned));
    json_set(object, "per_second", json_real(figures->per_second));
    json_set(object, "cpu_s_per_event", json_real(figures->cpu_s_per_event));
    return object;
}

static cJSON *durations_json(const struct region *all)
{
    if (all->totals.count == 0)
        return json_null();
    cJSON *object = json_object();
    json_set(object, "count", json_unsigned(all->totals.count));
    json_set(object, "mean_s", json_seconds(all->totals.total_ns / all->totals.count));
    for (size_t i = 0; i < QUANTILES; i++)
        json_set(object, quantiles[i].key,
                 json_real(round(region_quantile_ns(all, quantiles[i].share)) / NS_PER_S));
    json_set(object, "max_s", json_seconds(all->totals.max_ns));
    return object;
}

/* Each process has its own in order, so this merges their lists. */
static cJSON *slowest_json(const struct question *question)
{
    const struct job *job = question->job;
    size_t *taken = alloc_zeroed(job->process_count, sizeof *taken);
    cJSON *array = json_array();
    for (size_t listed = 0; listed < REPORT_SLOWEST_EVENTS; listed++) {
        const struct slow_event *slowest = NULL;
        size_t owner = 0;
        for (size_t i = 0; i < job->process_count; i++) {
            const struct durations *durations = &job->processes[i]->durations;
            if (taken[i] < durations->slow_count && question_covers(question, job->processes[i]) &&
                (!slowest || durations->slowest[taken[i]].duration_ns > slowest->duration_ns))
                slowest = &durations->slowest[taken[owner = i]];
        }
        if (!slowest)
            break;
        taken[owner]++;
        cJSON *object = json_push(array, json_object());
        set_process(object, job->processes[owner]);
        json_set(object, "event", json_unsigned(slowest->number));
        json_set(object, "duration_s", json_signed_seconds(slowest->duration_ns));
        json_set(object, "regions", slow_paths_json(job, slowest));
    }
    free(taken);
    return array;
}

static cJSON *peak_json(const struct process *process, const struct event_figures *figures,
                        unsigned field)
{
    if (figures->present & BIT(field))
        return json_signed(figures->peak[field]);
    if (field >= EVENT_FIRST_STAT)
        return json_null();
    return json_measured(process->usage.peak[USAGE_VMEM_KB + field - EVENT_VMEM_KB]);
}

static cJSON *fit_json(const struct fit *fit, const char *slope_key)
{
    cJSON *object = json_object();
    json_set(object, slope_key, json_real(fit->slope));
    json_set(object, "stderr", json_real(fit->standard_error));
    json_set(object, "points", json_real(fit->points));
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

static cJSON *set_verdict(cJSON *object, const struct growth *growth)
{
    json_set(object, "verdict", json_text(growth_names[growth->verdict]));
    json_set(object, "rise_kb", json_real(growth->rise_kb));
    json_set(object, "jump_share", json_real(growth->jump_share));
    json_set(object, "rest_rises", json_bool(growth->rest_rises));
    return object;
}

/* Sets peak, leak, growth and jumps. */
static void set_memory(cJSON *object, const struct process *process,
                       const struct event_figures *figures, uint64_t fit_from)
{
    struct growth growth = growth_by_event(figures, fit_from);
    cJSON *peak = json_set(object, "peak", json_object());
    cJSON *leak = json_set(object, "leak", json_object());
    cJSON *verdict = set_verdict(json_set(object, "growth", json_object()), &growth);
    json_set(verdict, "jump", growth.jump ? jump_json(growth.jump) : json_null());
    json_set(verdict, "jump_stands_out", json_bool(growth.jump_stands_out));
    json_set(verdict, "mean_event", json_real(growth.fit.mean_x));
    json_set(verdict, "mean_kb", json_real(growth.fit.mean_y));
    cJSON *others = json_set(verdict, "others_rising", json_array());
    for (unsigned field = EVENT_VMEM_KB; field < EVENT_FIRST_STAT + process->stat_count; field++) {
        char *stat = field < EVENT_FIRST_STAT
                         ? NULL
                         : stat_key(process->stat_names[field - EVENT_FIRST_STAT]);
        const char *key = field < EVENT_FIRST_STAT ? event_keys[field] : stat;
        json_set_copy(peak, key, peak_json(process, figures, field));
        json_set_copy(leak, key, fit_json(&figures->fit[field], "per_event"));
        if (growth_of_other(&growth, figures, field))
            json_push(others, json_text(key));
        free(stat);
    }
    cJSON *jumps = json_set(object, "jumps", json_array());
    cJSON *notable = json_set(verdict, "notable_jumps", json_array());
    for (size_t i = 0; i < figures->jump_count; i++) {
        json_push(jumps, jump_json(&figures->jumps[i]));
        if (growth_is_jump(&growth, event_figures_placed(figures, i)))
            json_push(notable, json_unsigned(i));
    }
}

static cJSON *phases_json(const struct process *process, int64_t now_ms)
{
    struct reading now = process_reading(process, job_until(process->job, &process->life, now_ms));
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

static cJSON *command_json(const struct command *command)
{
    cJSON *words = command->words.size ? json_array() : json_null();
    for (const char *word = NULL; (word = command_next(command, word));)
        json_push(words, json_text(word));
    return words;
}

static cJSON *process_json(const struct question *question, const struct process *process,
                           const struct event_figures *figures)
{
    const struct job *node = process->job;
    cJSON *object = json_object();
    set_process(object, process);
    json_set(object, "name", json_text(process->name));
    json_set(object, "command", command_json(&process->command));
    json_set(object, "parent_pid",
             process->parent_pid ? json_unsigned(process->parent_pid) : json_null());
    if (process->folded > 0)
        json_set(object, "folded", json_unsigned(process->folded));
    set_life(object, &process->life);
    if (node->is_among_nodes && process->life.state == STATE_RUNNING)
        json_set(object, "last_seen_ms", json_signed(job_until(node, &node->info.life, 0)));
    json_set(object, "cpu_s", json_measured_seconds(process_cpu_ns(process)));
    json_set(object, "busy_s", json_measured_seconds(process_busy_ns(process)));
    json_set(object, "last_event_ms",
             process->last_event_ms ? json_signed(process->last_event_ms) : json_null());
    json_set(json_set(object, "events", events_json(figures)), "duration",
             durations_json(&process->durations.all));
    set_memory(object, process, figures, question->query->leak_from);
    json_set(object, "phases", phases_json(process, question->now_ms));
    json_set(object, "open_regions", open_regions_json(process, question->max_bytes));
    cJSON *threads = json_set(object, "threads", json_array());
    for (size_t i = 0; i < process->tasks.count; i++)
        set_task(json_push(threads, json_object()), process, &process->tasks.list[i]);
    /* A total never falls, so its peak is its last value. */
    cJSON *usage = json_set(object, "usage", json_object());
    json_set(usage, "peak", usage_json(process->usage.peak, USAGE_VMEM_KB, USAGE_THREADS));
    json_set(usage, "io", usage_json(process->usage.peak, USAGE_RCHAR_BYTES, USAGE_WRITE_BYTES));
    return object;
}

/* Returns 0 or a route's error. */
static int list_processes(const struct question *question, struct bytes *list)
{
    for (size_t i = 0; i < question->job->process_count; i++) {
        job_give_way(question->job);
        struct process *process = question->job->processes[i];
        struct event_figures figures;
        if (!question_covers(question, process))
            continue;
        int error = process_figures(process, question->query->leak_from, &figures);
        if (error == 0)
            json_list_push(list, process_json(question, process, &figures));
        if (error < 0 || list->size > question->max_bytes)
            return error < 0 ? error : -EMSGSIZE;
    }
    return 0;
}

/* Sets cpu_s, peak, library_kb, gpu and cgroup, and returns the last. */
static cJSON *set_totals(cJSON *object, const struct job *job, const struct overview *overview)
{
    json_set(object, "cpu_s", json_measured_seconds(overview->cpu_ns));
    json_set(object, "peak", usage_json(overview->peak, USAGE_VMEM_KB, USAGE_SWAP_KB));
    json_set(object, "library_kb", json_measured(overview->peak[USAGE_LIBRARY_KB]));
    json_set(object, "gpu",
             overview->peak[USAGE_GPU_HELD_NS] < 0
                 ? json_null()
                 : usage_json(overview->peak, USAGE_GPU_PERCENT, USAGE_GPU_IDLE_NS));
    cJSON *cgroup = json_set(object, "cgroup", json_object());
    json_set(cgroup, "limit_kb", json_measured(job->cgroup.limit_kb));
    json_set(cgroup, "used_kb", json_measured(job->cgroup.used_kb));
    json_set(cgroup, "oom_kills", json_measured(job->cgroup.oom_kills));
    json_set(cgroup, "limit_in_s", json_real(overview->limit_in_s));
    return cgroup;
}

static cJSON *nodes_json(const struct job *job)
{
    struct bytes list = {0};
    for (size_t i = 0; i < job->node_count; i++) {
        const struct job *node = job->nodes[i];
        cJSON *object = job_json(&node->info);
        json_set(object, "last_seen_ms", json_signed(job_until(node, &node->info.life, 0)));
        json_set(object, "severity", json_signed(nodes_severity(&node->info.life)));
        set_totals(object, node, node->overview);
        json_list_push(&list, object);
    }
    return json_list_finish(&list);
}

static cJSON *findings_json(const struct verdicts *verdicts)
{
    struct finding findings[FINDING_KINDS];
    size_t count = findings_list(verdicts, findings);
    cJSON *array = json_array();
    for (const struct finding *finding = findings; finding < findings + count; finding++) {
        cJSON *object = json_push(array, json_object());
        json_set(object, "kind", json_text(finding_kind_name(finding->kind)));
        json_set(object, "summary", json_text(finding->summary));
        json_set(object, "advice", json_text(finding->advice));
        cJSON *evidence = json_set(object, "evidence", json_object());
        for (size_t i = 0; i < FINDING_EVIDENCE && finding->evidence[i].key; i++)
            json_set(evidence, finding->evidence[i].key, json_real(finding->evidence[i].value));
        json_set(object, "pid", finding->who.pid ? json_unsigned(finding->who.pid) : json_null());
        if (finding->who.host)
            json_set(object, "host", json_text(finding->who.host));
        json_set(object, "at", trail_json(&finding->at));
    }
    return array;
}

static cJSON *failure_json(const struct process *process)
{
    if (!process)
        return json_null();
    cJSON *object = json_object();
    set_process(object, process);
    json_set(object, "name", json_text(process->name));
    set_life(object, &process->life);
    return object;
}

static cJSON *ending_json(const struct ending *ending)
{
    if (ending->cause == CAUSE_NONE)
        return json_null();
    cJSON *object = json_object();
    json_set(object, "cause", json_text(cause_names[ending->cause]));
    json_set(object, "summary", json_text(ending->summary));
    return object;
}

static cJSON *known_json(int64_t value)
{
    return value ? json_signed(value) : json_null();
}

static cJSON *resources_json(const struct resources *resources)
{
    cJSON *object = json_object();
    json_set(object, "cpus", json_real(resources->cpus));
    json_set(object, "memory_kb", json_real(resources->memory_kb));
    json_set(object, "time_s", json_real(resources->time_s));
    return object;
}

static cJSON *request_json(const struct verdicts *verdicts)
{
    const struct job_request *request = &verdicts->job->request;
    struct sizing sizing = sizing_of(verdicts);
    cJSON *object = json_object();
    json_set(object, "batch_job", json_text(request->batch_job));
    json_set(object, "deadline_ms", known_json(request->deadline_ms));
    json_set(object, "asked", resources_json(&sizing.asked));
    json_set(object, "used", resources_json(&sizing.used));
    json_set(object, "suggested", resources_json(&sizing.suggested));
    json_set(object, "tasks", json_real(sizing.tasks));
    json_set(object, "memory_margin", json_real(SIZING_MEMORY_MARGIN));
    json_set(object, "time_margin", json_real(SIZING_TIME_MARGIN));
    json_set(object, "remark", json_text(sizing.remark));
    cJSON *lines = json_set(object, "sbatch", json_array());
    for (size_t i = 0; i < sizeof sizing.lines / sizeof *sizing.lines; i++)
        if (sizing.lines[i][0])
            json_push(lines, json_text(sizing.lines[i]));
    return object;
}

static cJSON *time_json(const struct job *job, const struct overview *overview)
{
    cJSON *object = usage_json(overview->peak, USAGE_USER_NS, USAGE_SYSTEM_NS);
    json_set(object, "cpu_wait_s", json_measured_seconds(overview->peak[USAGE_CPU_WAIT_NS]));
    json_set(object, "throttled_s", json_measured_seconds(job->throttled_ns));
    json_set(object, "asleep_s", json_measured_seconds(overview->peak[USAGE_ASLEEP_NS]));
    return object;
}

static cJSON *mpi_json(struct region_time time)
{
    if (isnan(time.mpi_ns))
        return json_null();
    cJSON *object = json_object();
    json_set(object, "time_s", json_real(time.mpi_ns / NS_PER_S));
    json_set(object, "share", json_real(time.lacks_open ? NAN : time.mpi_ns / time.self_ns));
    return object;
}

static cJSON *cut_short_json(const struct process *process)
{
    if (!process)
        return json_null();
    char text[512];
    snprintf(text, sizeof text,
             "%s is gone with regions still open, without having exited: a crash, a kill or _exit. "
             "Under millimon run --diagnose, the report says which.",
             finding_name(process).text);
    return json_text(text);
}

static cJSON *growth_json(const struct growth *growth)
{
    cJSON *object = set_verdict(fit_json(&growth->fit, "kb_per_s"), growth);
    json_set(object, "jump_kb", json_real(growth->jump_kb));
    json_set(object, "jump_at_s", json_real(growth->jump_at));
    return object;
}

static cJSON *verdicts_json(const struct verdicts *verdicts)
{
    static const char *const kills[] = {
        [KILL_MEMORY] = "memory", [KILL_OUTSIDE] = "outside", [KILL_UNKNOWN] = "unknown"};
    cJSON *object = json_object();
    json_set(object, "ending", ending_json(&verdicts->ending));
    json_set(object, "kill", json_text(kills[verdicts->kill]));
    json_set(object, "first_failure", failure_json(verdicts->first_failure));
    json_set(object, "cut_short", cut_short_json(verdicts->cut_short));
    json_set(object, "unlisted_cpu_s", json_measured_seconds(verdicts->unlisted_cpu_ns));
    json_set(object, "growth", growth_json(&verdicts->by_time));
    json_set(object, "gpu_growth", growth_json(&verdicts->of_gpu));
    return object;
}

static void tell_of_late_events(cJSON *notices, const struct job *job)
{
    uint64_t late = 0;
    for (size_t i = 0; i < job->process_count; i++)
        late += job->processes[i]->events.late;
    char text[FRAME_MAX_TEXT_BYTES];
    snprintf(text, sizeof text,
             "Events that came out of order and wait to be sorted in: %" PRIu64 ". "
             "Until then, one that repeats a number counts twice.",
             late);
    if (late > 0)
        json_set(notices, "late_events", json_text(text));
}

/* Sets losses, and notices, in which each loss has its sentences. */
static void set_notices(cJSON *object, const struct job *job)
{
    cJSON *losses = json_set(object, "losses", json_object());
    cJSON *notices = json_set(object, "notices", json_object());
    for (enum loss kind = 0; kind < LOSS_KINDS; kind++) {
        const struct loss_kind *words = &loss_kinds[kind];
        uint64_t count = job->losses.count[kind];
        if (count == 0)
            continue;
        char text[FRAME_MAX_TEXT_BYTES];
        snprintf(text, sizeof text, "%s: %" PRIu64 ". %s", words->counted, count, words->lack);
        json_set(losses, words->name, json_unsigned(count));
        json_set(notices, words->name, json_text(text));
    }
    for (size_t i = 0; i < job->diagnostics.count; i++) {
        const struct diagnostic *notice = &job->diagnostics.list[i];
        if (!cJSON_GetObjectItemCaseSensitive(losses, notice->topic))
            json_set_copy(notices, notice->topic, json_text(notice->message));
    }
    if (!cJSON_GetObjectItemCaseSensitive(notices, "late_events"))
        tell_of_late_events(notices, job);
}

int answer_report(const struct question *question, struct reply *reply)
{
    struct job *job = question->job;
    const struct query *query = question->query;
    job_refresh(job, REFRESH_TOTALS);
    if (job->overview && query->leak_from != EVENTS_LEAK_FROM)
        return reply_error(reply, STATUS_NOT_FOUND,
                           "that takes single events, which kept reports do not hold");
    if (query->format == FORMAT_PERFMONMT)
        return answer_perfmonmt(question, reply);
    struct verdicts verdicts;
    int error = verdicts_make(&verdicts, job, query->leak_from, question->now_ms);
    if (error < 0 || (error = list_processes(question, &reply->body)) < 0) {
        verdicts_free(&verdicts);
        return error;
    }
    const struct overview *overview = &verdicts.overview;
    cJSON *object = json_object();
    json_set(object, "job", job_json(&job->info));
    json_set(object, "findings", findings_json(&verdicts));
    json_set(object, "verdicts", verdicts_json(&verdicts));
    json_set(object, "request", request_json(&verdicts));
    json_set(object, "wall_s", json_real((double)job_wall_ms(job, question->now_ms) / 1000));
    set_host(set_totals(object, job, overview), nodes_fullest(job));
    json_set(object, "time", time_json(job, overview));
    json_set(object, "io", usage_json(overview->peak, USAGE_RCHAR_BYTES, USAGE_WRITE_BYTES));
    json_set(object, "source", json_text(source_names[overview->source]));
    json_set(object, "busy_s", json_measured_seconds(overview->busy_ns));
    json_set(object, "imbalance", imbalance_json(&overview->balance));
    json_set(object, "mpi", mpi_json(region_time_of_job(job)));
    json_set(object, "slowest_events", slowest_json(question));
    set_notices(object, job);
    json_set(object, "leak_from", json_unsigned(query->leak_from));
    json_set(object, "processes", reply_list(reply));
    if (job->node_count > 0)
        json_set(object, "nodes", nodes_json(job));
    verdicts_free(&verdicts);
    return reply_json(reply, object);
}
