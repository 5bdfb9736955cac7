/* What a stream's measurements do to the model. Arguments have been checked by the caller. */
#ifndef MODEL_JOBS_RECORDING_RECORD_H
#define MODEL_JOBS_RECORDING_RECORD_H

#include "daemon/model/jobs/model.h"

/* Definitions. Names are clean text, and are copied. A region or stat keeps its first name. */
void record_region_name(struct stream *stream, size_t index, const char *name, unsigned flags);
void record_stat_name(struct stream *stream, size_t index, const char *name);
void record_thread_name(struct stream *stream, struct thread *thread, uint32_t tid,
                        const char *name);

/* The thread at an index, or NULL past the user's limit. It may move the stream's other threads. */
struct thread *record_thread(struct stream *stream, size_t index);

/* The batch is not empty. Times are in milliseconds, and stats have the stream's indexes. */
void record_events(struct stream *stream, struct event_batch *batch, int64_t now_ms);

/* Applies the limit on events. Returns whether that waits for the store; then call it again. */
bool record_thin_events(struct job *job);
/* The client's position; whatever lies between the stream's and it was lost. */
void record_gap(struct stream *stream, uint64_t sequence, uint64_t events);

void record_usage(struct process *process, const struct usage_sample *sample);

/* From an observer: its whole tree's usage, and its cgroup. */
void record_tree_usage(struct stream *observer, const struct usage_sample *sample);
void record_cgroup(struct job *job, const struct frame_cgroup *seen, int64_t now_ms);
void record_warning(struct job *job, enum warning_kind kind, int64_t time_ms);

/* An empty name only ends the open phase. */
void record_phase(struct stream *stream, uint64_t ordinal, const char *name,
                  const struct reading *at);
void record_mark(struct process *process, const char *name, int64_t time_ms);

/* Copies a sound report, its rows and its names, or counts it as refused. */
void record_memo(struct stream *stream, const struct frame_memo *report, const void *rows,
                 const char *name, const char *signature);

#endif
