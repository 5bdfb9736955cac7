#include "daemon/model/jobs/recording/record_regions.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "daemon/model/jobs/recording/record.h"

enum { EVENT_PATHS_MAX_BYTES = 8192 };

void record_spans(struct stream *stream, const struct frame_span *spans)
{
    region_add_spans(stream_region(stream, kept_region(stream, spans->region)), spans->count,
                     spans->duration_ns, spans->self_ns);
    process_touch(stream->process);
}

void record_trace(struct stream *stream, const struct frame_trace *trace, const uint16_t *callers,
                  size_t depth)
{
    const struct frame_span *span = &trace->span;
    uint16_t region = kept_region(stream, span->region);
    uint32_t number = 0;
    bool is_cut = false;
    record_spans(stream, span);
    for (size_t i = 0; i <= depth; i++)
        number =
            paths_descend(&stream->paths, number,
                          i < depth ? kept_region(stream, callers[i]) : region, PATHS_MAX, &is_cut);
    stream->paths.list[number - 1].count += span->count;
    stream->paths.list[number - 1].self_ns += span->count * span->self_ns;
    job_lose(stream->process->job, LOSS_paths_cut, is_cut ? span->count : 0);
    struct thread *thread = trace->start_ns && trace->thread != FRAME_NO_THREAD
                                ? record_thread(stream, trace->thread)
                                : NULL;
    stream->has_new_spans |= thread != NULL;
    if (thread)
        spans_add(&thread->spans,
                  (struct span){wrapping_add(trace->start_ns, stream->model->offset_ms * NS_PER_MS),
                                span->duration_ns, region, (uint8_t)depth, false});
}

void record_amount(struct stream *stream, const struct frame_amount *amount)
{
    struct region *region = stream_region(stream, kept_region(stream, amount->region));
    region->totals.amounts[amount->kind] += amount->amount;
    region->changed = true;
    process_touch(stream->process);
}

void record_slice(struct stream *stream, size_t region, int64_t start_ms, int64_t width_ms,
                  uint64_t busy_ns)
{
    struct process *process = stream->process;
    struct job *job = process->job;
    const char *name = stream_region_name(stream, region);
    uint64_t claim_ns = region_self_ns(&stream_region(stream, kept_region(stream, region))->totals);
    /* The alive time only tells how to spread it. */
    struct bin_run run = {start_ms, width_ms, 1,
                          &(struct bin){busy_ns, (uint64_t)(width_ms * NS_PER_MS)}, NULL};
    region_bins_add(&process->region_bins, SERIES_PROCESS, name, claim_ns, &run);
    region_bins_add(&job->region_bins, SERIES_COARSE, name, claim_ns * job->running, &run);
    process_touch(process);
}

void record_place(struct job *job, const char *name, const char *function, const char *file,
                  uint32_t line)
{
    const struct source_place *place = places_add(&job->places, name, function, file, line);
    for (size_t p = 0; place && p < job->process_count; p++) {
        struct process *process = job->processes[p];
        for (size_t s = 0; s < process->stream_count; s++) {
            struct stream *stream = process->streams[s];
            for (struct region *region = stream->regions;
                 region && region < stream->regions + stream->region_count; region++) {
                if (!region->name || strcmp(region->name, name) != 0)
                    continue;
                free(region->name);
                region->name = alloc_text(place->label);
                region->named = true;
                process_touch(process);
            }
        }
    }
    job->changed = true;
}

/* Adds its duration to `ended`, if it has one. */
static struct slow_event *end_event(struct durations *durations, struct track *track,
                                    int64_t time_ns, bool is_exit, struct event_batch *ended)
{
    int64_t duration_ns = wrapping_subtract(time_ns, track->start_ns);
    bool was_open = track->is_open, is_edge = is_exit || !track->is_warm;
    track->is_warm = !is_exit && (was_open || track->is_warm);
    track->is_open = false;
    if (!was_open || time_ns < 0 || duration_ns < 0)
        return NULL;
    ended->numbers[ended->count] = track->number;
    ended->values[DURATION_NS][ended->count++] = duration_ns;
    return durations_count(durations, track->number, duration_ns, is_edge);
}

void record_event_starts(struct stream *stream, const struct event_batch *batch,
                         const uint16_t *tracks)
{
    struct durations *durations = &stream->process->durations;
    uint64_t numbers[BATCH_EVENTS];
    int64_t values[BATCH_EVENTS];
    struct event_batch ended = {0, BIT(DURATION_NS), numbers, {[DURATION_NS] = values}};
    for (size_t i = 0; i < batch->count; i++) {
        if (!tracks[i])
            continue;
        if (tracks[i] > stream->track_count)
            stream->tracks = alloc_extend(stream->tracks, &stream->track_count, tracks[i],
                                          sizeof *stream->tracks);
        struct track *track = &stream->tracks[tracks[i] - 1];
        int64_t time_ns = batch->values[EVENT_TIME_NS][i];
        end_event(durations, track, time_ns, false, &ended);
        *track = (struct track){batch->numbers[i], time_ns, true, track->is_warm};
    }
    events_add(&durations->table, &ended);
}

struct slow_event *record_event_end(struct stream *stream, uint16_t track, int64_t time_ns,
                                    bool is_exit)
{
    if (track == 0 || track > stream->track_count)
        return NULL;
    struct durations *durations = &stream->process->durations;
    struct event_batch ended = {
        0, BIT(DURATION_NS), &(uint64_t){0}, {[DURATION_NS] = &(int64_t){0}}};
    struct slow_event *slow =
        end_event(durations, &stream->tracks[track - 1], time_ns, is_exit, &ended);
    events_add(&durations->table, &ended);
    process_touch(stream->process);
    return slow;
}

void record_event_path(const struct stream *stream, struct slow_event *event, uint64_t self_ns,
                       const uint16_t *path, size_t depth)
{
    if (event->paths.size > EVENT_PATHS_MAX_BYTES)
        return;
    bytes_put(&event->paths, self_ns);
    size_t start = bytes_begin_blob(&event->paths);
    for (size_t i = 0; i < depth; i++) {
        const char *name = stream_region_name(stream, path[i]);
        bytes_append(&event->paths, name, strlen(name) + 1);
    }
    bytes_end_blob(&event->paths, start);
    bytes_trim(&event->paths);
}
