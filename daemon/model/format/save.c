#include "daemon/model/format/save.h"

#include <errno.h>

#include "common/alloc.h"
#include "proto/shared/layout.h"

static void save_life(const struct life *life, struct bytes *out)
{
    bytes_put(out, life->state);
    bytes_put_signed(out, life->start_ms);
    bytes_put_signed(out, life->end_ms);
    bytes_put_signed(out, life->exit_code);
    bytes_put_signed(out, life->signal);
}

static void restore_life(struct life *life, struct reader *in)
{
    life->state = (enum state)reader_bounded(in, STATE_KILLED);
    life->start_ms = reader_signed(in);
    life->end_ms = reader_signed(in);
    life->exit_code = (int)reader_signed(in);
    life->signal = (int)reader_signed(in);
}

static void save_thread(struct thread *thread, enum save_scope scope, bool named,
                        struct series_echo *echo, struct bytes *out)
{
    if (named) {
        bytes_put(out, thread->tid);
        bytes_put_text(out, thread->name);
    }
    bytes_put(out, thread->alive);
    bytes_put(out, thread->depth);
    for (size_t i = 0; i < thread->depth; i++)
        bytes_put(out, thread->stack[i]);
    bytes_put_signed(out, thread->cursor.through_ms);
    bytes_put_signed(out, thread->cursor.busy_ns);
    bytes_put_signed(out, thread->cursor.alive_ns);
    series_save(thread->busy, scope, echo, out);
}

static void restore_thread(struct thread *thread, bool named, struct reader *echo,
                           struct reader *in)
{
    if (named) {
        thread->tid = (uint32_t)reader_get(in);
        reader_text(in, &thread->name);
    }
    thread->alive = reader_get(in);
    thread->depth = reader_bounded(in, BOARD_MAX_DEPTH);
    thread->stack = alloc_resize(thread->stack, thread->depth, sizeof *thread->stack);
    for (size_t i = 0; i < thread->depth; i++)
        thread->stack[i] = (uint16_t)reader_get(in);
    thread->cursor.through_ms = reader_signed(in);
    thread->cursor.busy_ns = reader_signed(in);
    thread->cursor.alive_ns = reader_signed(in);
    series_restore(&thread->busy, SERIES_THREAD, echo, in);
}

/* Each region that is saved follows its index plus one; 0 ends the list. */
static void save_regions(struct stream *stream, enum save_scope scope, struct bytes *out)
{
    bytes_put(out, stream->region_count);
    for (size_t i = 0; i < stream->region_count; i++) {
        struct region *region = &stream->regions[i];
        if (scope != SAVE_CHANGES || region->named || region->changed ||
            region->histogram_changed) {
            bytes_put(out, i + 1);
            region_save(region, scope, out);
        }
    }
    bytes_put(out, 0);
}

static void save_stream(struct stream *stream, enum save_scope scope, struct series_echo *echo,
                        struct bytes *out)
{
    bool named = scope != SAVE_CHANGES || stream->renamed;
    bytes_put(out, named);
    if (named) {
        bytes_append(out, stream->id, sizeof stream->id);
        bytes_append(out, stream->family, sizeof stream->family);
        bytes_append(out, stream->stat_fields, sizeof stream->stat_fields);
    }
    bytes_put(out, (named ? (uint64_t)stream->peer_serial << 32U : 0) | stream->peer_pid);
    const uint64_t numbers[] = {stream->open,    stream->sources,       stream->sequence,
                                stream->events,  stream->phase_ordinal, stream->skipped_events,
                                stream->refused, stream->errors};
    for (size_t i = 0; i < sizeof numbers / sizeof numbers[0]; i++)
        bytes_put(out, numbers[i]);
    for (size_t source = 0; source < SOURCE_COUNT; source++)
        bytes_put_signed(out, stream->reported_ms[source] - stream->process->life.start_ms);
    bytes_put(out, stream->is_observer);
    for (size_t field = 0; stream->is_observer && field < USAGE_FIELDS; field++)
        bytes_put_signed(out, stream->tree[field]);
    save_regions(stream, scope, out);
    bytes_put(out, stream->thread_count);
    for (size_t i = 0; i < stream->thread_count; i++)
        save_thread(&stream->threads[i], scope, named, echo, out);
    stream->saved_sequence = stream->sequence;
    stream->renamed = false;
}

static void restore_stream(struct stream *stream, struct reader *echo, struct reader *in)
{
    bool named = reader_get(in);
    if (named) {
        reader_copy(in, stream->id, sizeof stream->id);
        reader_copy(in, stream->family, sizeof stream->family);
        reader_copy(in, stream->stat_fields, sizeof stream->stat_fields);
    }
    uint64_t peer = reader_get(in);
    stream->peer_pid = (uint32_t)peer;
    if (named)
        stream->peer_serial = (uint32_t)(peer >> 32U);
    stream->open = reader_get(in);
    stream->sources = (unsigned)reader_bounded(in, BIT(SOURCE_COUNT) - 1);
    stream->sequence = stream->saved_sequence = reader_get(in);
    stream->events = reader_get(in);
    stream->phase_ordinal = reader_get(in);
    stream->skipped_events = reader_get(in);
    stream->refused = reader_get(in);
    stream->errors = reader_get(in);
    for (size_t source = 0; source < SOURCE_COUNT; source++)
        stream->reported_ms[source] =
            wrapping_add(stream->process->life.start_ms, reader_signed(in));
    stream->is_observer = reader_get(in);
    for (size_t field = 0; stream->is_observer && field < USAGE_FIELDS; field++)
        stream->tree[field] = reader_signed(in);
    stream_truncate_regions(stream, reader_get(in));
    for (size_t next = 0; (next = reader_bounded(in, FRAME_MAX_REGIONS)) != 0;)
        region_restore(stream_region(stream, next - 1), in);
    size_t threads = reader_bounded(in, FRAME_MAX_THREADS);
    for (size_t i = 0; i < threads; i++)
        restore_thread(stream_thread(stream, i), named, echo, in);
    stream->renamed = false;
}

static void save_events(struct events *events, enum save_scope scope, struct bytes *out)
{
    size_t from = scope == SAVE_CHANGES ? events->inbox_saved_bytes : 0;
    bytes_put(out, events->next_chunk_id);
    bytes_put(out, events->dropped);
    bytes_put(out, events->skipped);
    bytes_put(out, events->highest);
    bytes_put(out, from);
    bytes_put_blob(out, from ? events->inbox.data + from : events->inbox.data,
                   events->inbox.size - from);
    events->inbox_saved_bytes = events->inbox.size;
}

static void restore_events(struct events *events, struct reader *in)
{
    events->next_chunk_id = reader_get(in);
    events->dropped = reader_get(in);
    events->skipped = reader_get(in);
    events->highest = reader_get(in);
    if (reader_bounded(in, events->inbox.size) == 0) {
        events->inbox.size = events->inbox_count = 0;
        events->inbox_last = (struct event){0};
    }
    struct reader added = reader_blob(in);
    bytes_append(&events->inbox, added.at, (size_t)(added.end - added.at));
    events->inbox_saved_bytes = events->inbox.size;
    struct run run;
    struct run_room room;
    while (run_decode(&added, &events->inbox_last, &run, &room))
        for (size_t i = 0; i < run.count; i++)
            if (events->inbox_count++ == 0 || run.numbers[i] < events->inbox_lowest)
                events->inbox_lowest = run.numbers[i];
    if (added.failed)
        reader_fail(in);
}

/* What changes only when a stream joins or defines something. */
static void save_identity(const struct process *process, struct bytes *out)
{
    bytes_put(out, process->pid);
    bytes_put(out, process->parent_pid);
    bytes_put(out, process->start_ticks);
    bytes_put(out, process->parent_start_ticks);
    bytes_put_signed(out, process->rank);
    bytes_put_text(out, process->name);
    bytes_put(out, process->stat_count);
    for (size_t i = 0; i < process->stat_count; i++)
        bytes_put_text(out, process->stat_names[i]);
}

static void restore_identity(struct process *process, struct reader *in)
{
    process->pid = (uint32_t)reader_get(in);
    process->parent_pid = (uint32_t)reader_get(in);
    process->start_ticks = reader_get(in);
    process->parent_start_ticks = reader_get(in);
    process->rank = (int32_t)reader_signed(in);
    reader_text(in, &process->name);
    size_t stats = reader_bounded(in, FRAME_MAX_STATS);
    process->stat_count = stats > process->stat_count ? stats : process->stat_count;
    for (size_t i = 0; i < stats; i++)
        reader_text(in, &process->stat_names[i]);
}

static void save_process(struct process *process, enum save_scope scope, struct series_echo *echo,
                         struct bytes *out)
{
    bool named = scope != SAVE_CHANGES || process->stream_count == 0;
    for (size_t i = 0; i < process->stream_count; i++)
        named |= process->streams[i]->renamed;
    bytes_put(out, named);
    if (named)
        save_identity(process, out);
    save_life(&process->life, out);
    bytes_put(out, process->folded);
    bytes_put(out, process->nested | (unsigned)process->left_tree << 1U);
    bytes_put(out, process->observer);
    bytes_put_signed(out, process->last_event_ms);
    reading_save(&process->latest, out);
    for (size_t source = 0; source < SOURCE_COUNT; source++) {
        bytes_put(out, process->busy_ns[source]);
        series_save(process->busy[source], scope, echo, out);
    }
    save_events(&process->events, scope, out);
    phases_save(&process->phases, scope, out);
    usage_save(&process->usage, scope, out);
    bytes_put(out, process->stream_count);
    for (size_t i = 0; i < process->stream_count; i++)
        save_stream(process->streams[i], scope, echo, out);
    process->changed = false;
}

static void restore_process(struct process *process, struct reader *echo, struct reader *in)
{
    if (reader_get(in))
        restore_identity(process, in);
    restore_life(&process->life, in);
    process->folded = reader_get(in);
    uint64_t flags = reader_get(in);
    process->nested = flags & 1U;
    process->left_tree = flags & 2U;
    process->observer = reader_get(in);
    process->last_event_ms = reader_signed(in);
    reading_restore(&process->latest, in);
    for (size_t source = 0; source < SOURCE_COUNT; source++) {
        process->busy_ns[source] = reader_get(in);
        series_restore(&process->busy[source], SERIES_PROCESS, echo, in);
    }
    restore_events(&process->events, in);
    phases_restore(&process->phases, in);
    usage_restore(&process->usage, in);
    size_t streams = reader_bounded(in, MODEL_MAX_STREAMS);
    for (size_t i = 0; i < streams; i++)
        restore_stream(i < process->stream_count ? process->streams[i]
                                                 : process_add_stream(process),
                       echo, in);
}

void job_save(struct job *job, enum save_scope scope, struct bytes *out)
{
    struct series_echo *echo = &(struct series_echo){0};
    save_life(&job->info.life, out);
    bytes_put(out, job->forked);
    bytes_put(out, job->has_regions);
    bytes_put_signed(out, job->ready_ms);
    bytes_put(out, job->late_ns);
    bytes_put(out, job->names);
    bytes_put(out, job->whole_events);
    for (size_t source = 0; source < SOURCE_COUNT; source++)
        bytes_put(out, job->busy_ns[source]);
    for (size_t source = 0; source <= SOURCE_AUTO; source++)
        series_save(job->busy[source], scope, echo, out);
    usage_save(&job->usage, scope, out);
    notes_save(&job->notes, scope, out);
    notices_save(&job->notices, scope, out);
    bytes_put_signed(out, job->cgroup.limit_kb);
    bytes_put_signed(out, job->cgroup.used_kb);
    bytes_put_signed(out, job->cgroup.oom_kills);
    stacks_save(&job->stacks, scope, out);
    memos_save(&job->memos, scope, out);

    bytes_put_blob(out, job->removed_processes.data, job->removed_processes.size);
    bytes_free(&job->removed_processes);
    for (size_t i = 0; i < job->process_count; i++) {
        if (scope != SAVE_CHANGES || job->processes[i]->changed) {
            bytes_put(out, job->processes[i]->index + 1);
            save_process(job->processes[i], scope, echo, out);
        }
    }
    bytes_put(out, 0);
    bytes_put(out, job->next_process_index);
    job->changed = job->urgent = false;
}

static void restore_processes(struct job *job, struct reader *echo, struct reader *in)
{
    for (struct reader removed = reader_blob(in); reader_more(&removed);) {
        size_t place = job_find_process(job, reader_get(&removed));
        if (place < job->process_count)
            job_remove_process(job, place);
    }
    for (uint64_t next = 0; (next = reader_get(in)) != 0;) {
        size_t place = job_find_process(job, next - 1);
        if (place == job->process_count) {
            job->next_process_index = next - 1;
            job_add_process(job);
        }
        restore_process(job->processes[place], echo, in);
    }
    job->next_process_index = reader_get(in);
}

int job_restore(struct job *job, struct reader in)
{
    struct reader *echo = &(struct reader){0};
    restore_life(&job->info.life, &in);
    job->forked = reader_get(&in);
    job->has_regions = reader_get(&in);
    job->ready_ms = reader_signed(&in);
    job->late_ns = reader_get(&in);
    job->names = reader_get(&in);
    job->whole_events = reader_get(&in);
    for (size_t source = 0; source < SOURCE_COUNT; source++)
        job->busy_ns[source] = reader_get(&in);
    for (size_t source = 0; source <= SOURCE_AUTO; source++)
        series_restore(&job->busy[source], SERIES_JOB, echo, &in);
    usage_restore(&job->usage, &in);
    notes_restore(&job->notes, &in);
    notices_restore(&job->notices, &in);
    job->cgroup.limit_kb = reader_signed(&in);
    job->cgroup.used_kb = reader_signed(&in);
    job->cgroup.oom_kills = reader_signed(&in);
    stacks_restore(&job->stacks, &in);
    memos_restore(&job->memos, &in);
    restore_processes(job, echo, &in);
    return in.failed || reader_more(&in) ? -EBADMSG : 0;
}
