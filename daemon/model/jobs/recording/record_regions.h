/* What a stream tells of its regions and of its events' durations. As for record.h, the arguments
 * have been checked. A path is as in proto/frames/regions.h. */
#ifndef MODEL_JOBS_RECORDING_RECORD_REGIONS_H
#define MODEL_JOBS_RECORDING_RECORD_REGIONS_H

#include "daemon/model/jobs/model.h"

/* A region whose name was refused, or never defined, adds to the overflow region. */
static inline uint16_t kept_region(const struct stream *stream, size_t index)
{
    return index < stream->region_count ? (uint16_t)index : REGION_OVERFLOW;
}

void record_spans(struct stream *stream, const struct frame_span *spans);
void record_trace(struct stream *stream, const struct frame_trace *trace, const uint16_t *callers,
                  size_t depth);
void record_amount(struct stream *stream, const struct frame_amount *amount);
void record_slice(struct stream *stream, size_t region, int64_t start_ms, int64_t width_ms,
                  uint64_t busy_ns);
void record_place(struct job *job, const char *name, const char *function, const char *file,
                  uint32_t line);

/* Each event starts on its track, and ends the one before. Times are CLOCK_MONOTONIC. */
void record_event_starts(struct stream *stream, const struct event_batch *batch,
                         const uint16_t *tracks);

/* Returns the event's entry if it is among the slowest, for record_event_path; or NULL. */
struct slow_event *record_event_end(struct stream *stream, uint16_t track, int64_t time_ns,
                                    bool is_exit);
void record_event_path(const struct stream *stream, struct slow_event *event, uint64_t self_ns,
                       const uint16_t *path, size_t depth);

#endif
