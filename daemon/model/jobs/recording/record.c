#include "daemon/model/jobs/recording/record.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"

static bool take_names(struct stream *stream, size_t held, size_t index)
{
    struct job *job = stream->process->job;
    if (index < held || model_take_names(job, index + 1 - held))
        return true;
    job_lose(job, LOSS_names_refused, 1);
    return false;
}

void record_region_name(struct stream *stream, size_t index, const char *name, unsigned flags)
{
    stream->process->job->has_regions = true;
    if (!take_names(stream, stream->region_count, index))
        return;
    struct region *region = stream_region(stream, index);
    if (!region->name)
        region->name = alloc_text(places_label(&stream->process->job->places, name));
    region->flags |= flags;
    region->named = true;
    process_touch(stream->process);
}

void record_stat_name(struct stream *stream, size_t index, const char *name)
{
    struct process *process = stream->process;
    size_t stat = 0;
    while (stat < process->stat_count && strcmp(process->stat_names[stat], name) != 0)
        stat++;
    if (stream->stat_fields[index])
        return;
    if (stat == FRAME_MAX_STATS) {
        job_lose(process->job, LOSS_names_refused, 1);
        return;
    }
    if (stat == process->stat_count)
        process->stat_names[process->stat_count++] = alloc_text(name);
    stream->stat_fields[index] = (uint8_t)(EVENT_FIRST_STAT + stat);
    stream->renamed = true;
    process_touch(process);
}

struct thread *record_thread(struct stream *stream, size_t index)
{
    return take_names(stream, stream->thread_count, index) ? stream_thread(stream, index) : NULL;
}

void record_thread_name(struct stream *stream, struct thread *thread, uint32_t tid,
                        const char *name)
{
    if (thread->name && thread->tid == tid && strcmp(thread->name, name) == 0)
        return;
    free(thread->name);
    thread->name = alloc_text(name);
    thread->tid = tid;
    stream->renamed = true;
    process_touch(stream->process);
}

/* After an exec the same stats may have been defined in another order. */
static void move_stats(const struct stream *stream, struct event_batch *batch)
{
    struct event_batch sent;
    batch_slice(&sent, batch, 0, batch->count);
    batch->present &= BIT(EVENT_FIRST_STAT) - 1;
    for (uint64_t stats = sent.present >> EVENT_FIRST_STAT; stats;) {
        unsigned stat = take_bit(&stats);
        unsigned field = stream->stat_fields[stat];
        if (field) {
            batch->present |= BIT(field);
            batch->values[field] = sent.values[EVENT_FIRST_STAT + stat];
        }
    }
}

static bool lags(const struct events *durations, const struct events *events)
{
    return events->thinned_chunks > 0 && durations->whole > events->whole + CHUNK_EVENTS;
}

/* Thins the process that has most, so that a quiet one keeps its few events. */
bool record_thin_events(struct job *job)
{
    struct model *model = job->model;
    for (;;) {
        struct process *fullest = job->processes[0];
        job->whole_events = 0;
        for (size_t i = 0; i < job->process_count; i++) {
            job->whole_events += job->processes[i]->events.whole;
            if (job->processes[i]->events.whole > fullest->events.whole)
                fullest = job->processes[i];
        }
        struct events *events = &fullest->events;
        struct events *durations = &fullest->durations.table;
        uint64_t thinned = events->thinned;
        bool is_over = job->whole_events > model->limits.events;
        bool has_thinned = is_over && events_thin(events);
        job_lose(job, LOSS_events_thinned, events->thinned - thinned);
        while (lags(durations, events) && events_thin(durations))
            process_touch(fullest);
        if (!has_thinned)
            return (is_over && events->waiting) || (lags(durations, events) && durations->waiting);
        process_touch(fullest);
    }
}

static void note_latest(struct process *process, const struct reading *reading)
{
    struct reading *latest = &process->latest;
    latest->cpu_ns = max_i64(latest->cpu_ns, reading->cpu_ns);
    if (reading->time_ns / NS_PER_MS < latest->time_ns / NS_PER_MS)
        return;
    latest->time_ns = reading->time_ns;
    memcpy(latest->memory_kb, reading->memory_kb, sizeof latest->memory_kb);
}

/* The newest event's time and memory, with the most CPU time of any. */
static struct reading reading_of(const struct event_batch *batch, int64_t now_ms)
{
    const int64_t *times_ms = batch->values[EVENT_TIME_MS];
    int64_t time_ms = clamp_i64(column_most(times_ms, batch->count), 0, now_ms);
    size_t newest = batch->count - 1;
    while (max_i64(times_ms[newest], 0) < time_ms)
        newest--;
    struct event event;
    batch_event(batch, newest, &event);
    struct reading reading = {.time_ns = time_ms * NS_PER_MS, .cpu_ns = UNMEASURED};
    if (event_has(&event, EVENT_CPU_NS))
        reading.cpu_ns = column_most(batch->values[EVENT_CPU_NS], batch->count);
    for (unsigned i = 0; i < MEMORY_FIELDS; i++)
        reading.memory_kb[i] =
            event_has(&event, EVENT_VMEM_KB + i) ? event.value[EVENT_VMEM_KB + i] : UNMEASURED;
    return reading;
}

void record_events(struct stream *stream, struct event_batch *batch, int64_t now_ms)
{
    struct process *process = stream->process;
    struct job *job = process->job;
    struct events *events = &process->events;
    if (batch->present >> EVENT_FIRST_STAT)
        move_stats(stream, batch);
    struct reading reading = reading_of(batch, now_ms);
    note_latest(process, &reading);

    uint64_t dropped = events->dropped;
    events_add(events, batch);
    job_lose(job, LOSS_events_dropped, events->dropped - dropped);
    process->last_event_ms = reading.time_ns / NS_PER_MS;
    process_touch(process);
    job->whole_events += batch->count;
    /* Once for each chunk's worth. A full inbox is no sign of that: any query empties it. */
    if (job->whole_events > job->model->limits.events &&
        (events->settled + events->late + events->inbox_count) % CHUNK_EVENTS < batch->count)
        record_thin_events(job);
}

void record_gap(struct stream *stream, uint64_t sequence, uint64_t events)
{
    if (sequence <= stream->sequence)
        return;
    struct process *process = stream->process;
    uint64_t lost_events = events > stream->events ? events - stream->events : 0;
    job_lose(process->job, LOSS_history_lost, stream->is_observer && stream->sequence == 0);
    job_lose(process->job, LOSS_frames_dropped, sequence - stream->sequence);
    job_lose(process->job, LOSS_events_dropped, lost_events);
    events_lose(&process->events, lost_events);
    for (size_t i = 0; i < stream->track_count; i++)
        stream->tracks[i].is_open = false; /* its end may be among them */
    stream->sequence = sequence;
    stream->events += lost_events;
    process_touch(process);
}

void record_usage(struct process *process, const struct usage_sample *sample)
{
    if (!process->observer)
        usage_add_part(&process->job->usage, process->usage.now, sample);
    usage_add(&process->usage, sample);
    struct reading reading = {sample->time_ms * NS_PER_MS, usage_cpu_ns(process->usage.now), {0}};
    memcpy(reading.memory_kb, &sample->value[USAGE_VMEM_KB], sizeof reading.memory_kb);
    /* A sample may come in two frames, and the second must not erase the memory of the first. */
    if (usage_has_memory_or_cpu(sample->value))
        note_latest(process, &reading);
    process_touch(process);
}

void record_tree_usage(struct stream *observer, const struct usage_sample *sample)
{
    /* A driver may stop answering, so a GPU's levels last only until the next whole sample. */
    if (sample->value[USAGE_PROCESSES] >= 0)
        usage_withdraw(&observer->process->job->usage, observer->tree, METRICS_OF_GPU_LEVELS);
    usage_add_part(&observer->process->job->usage, observer->tree, sample);
    usage_remember(observer->tree, sample);
    process_touch(observer->process);
}

void record_cgroup(struct job *job, const struct frame_cgroup *seen, int64_t now_ms)
{
    struct clues *clues = &job->clues;
    if (seen->oom_kills > max_i64(job->cgroup.oom_kills, 0)) {
        /* A second kill may follow before memory has filled again. */
        clues->used_before_oom_kb =
            max_i64(job->cgroup.used_kb, clues->oom_ms ? clues->used_before_oom_kb : UNMEASURED);
        clues->oom_ms = now_ms;
    }
    /* Each rank may have its own observer, and they need not have started together. */
    job->cgroup =
        (struct cgroup){max_i64(seen->limit_kb, UNMEASURED), max_i64(seen->used_kb, UNMEASURED),
                        max_i64(seen->oom_kills, job->cgroup.oom_kills)};
    job->changed = true;
}

void record_warning(struct job *job, enum warning_kind kind, int64_t time_ms)
{
    enum { BURST_MS = 60000 }; /* all ranks are warned together, and the first of them counts */
    int64_t *warned_ms =
        kind == WARNING_TERMINATED ? &job->clues.terminated_ms : &job->clues.orphaned_ms;
    if (!*warned_ms || time_ms > *warned_ms + BURST_MS)
        *warned_ms = time_ms;
    job->changed = true;
}

static void annotate(struct process *process, const char *name, int64_t start_ms, int64_t end_ms,
                     bool is_phase)
{
    struct job *job = process->job;
    job_lose(job, LOSS_notes_dropped, job->annotations.total >= ANNOTATIONS_MAX);
    annotations_add(&job->annotations, (struct annotation){alloc_text(name), start_ms, end_ms,
                                                           process->pid, is_phase});
    process_touch(process);
}

void record_mark(struct process *process, const char *name, int64_t time_ms)
{
    annotate(process, name, time_ms, time_ms, false);
}

void record_phase(struct stream *stream, uint64_t ordinal, const char *name,
                  const struct reading *at)
{
    struct process *process = stream->process;
    struct phases *phases = &process->phases;
    if (ordinal <= stream->phase_ordinal)
        return;
    stream->phase_ordinal = ordinal;
    note_latest(process, at);
    usage_raise_memory_peaks(&process->usage, at->memory_kb);
    usage_raise_memory_peaks(&process->job->usage, at->memory_kb);
    if (phases->open)
        annotate(process, phases_open_name(phases), phases->start.time_ns / NS_PER_MS,
                 max_i64(at->time_ns, phases->start.time_ns) / NS_PER_MS, true);
    phases_end(phases, at);
    if (name[0] && !phases_begin(phases, name, at))
        job_lose(process->job, LOSS_names_refused, 1);
    process_touch(process);
}

void record_memo(struct stream *stream, const struct frame_memo *report, const void *rows,
                 const char *name, const char *signature)
{
    const struct process *process = stream->process;
    struct job *job = process->job;
    const struct memo *earlier = memos_find(&job->memos, stream->id, report->index);
    uint64_t held = earlier ? earlier->names : 0;
    uint64_t needed = 1 + report->header.size / BYTES_PER_NAME;
    if ((!earlier && job->memos.count == MEMOS_MAX) ||
        (needed > held && !model_take_names(job, needed - held))) {
        job_lose(job, LOSS_memos_refused, 1);
        return;
    }
    struct memo memo = {
        .process_index = process->index,
        .pid = process->pid,
        .rank = process->rank,
        .report = *report,
        .rows = alloc_copy(rows, memo_rows_bytes(report)),
        .name = alloc_text(name),
        .signature = signature[0] ? alloc_text(signature) : NULL,
        .names = needed > held ? needed : held,
    };
    memcpy(memo.stream_id, stream->id, FRAME_ID_BYTES);
    memos_put(&job->memos, &memo);
    job->changed = true;
}
