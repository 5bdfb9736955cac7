/* What busy time does to the model: it goes to the series of a thread, its process, its job and the
 * sum over all jobs. Arguments have been checked by the caller. */
#ifndef MODEL_JOBS_RECORDING_BUSY_H
#define MODEL_JOBS_RECORDING_BUSY_H

#include "daemon/model/jobs/model.h"
#include "daemon/model/timeline/queued_bins.h"

/* From a frame; `thread` may be NULL. The source has then reported up to the run's end.
 * Call job_advance first, to tell whether these bins are late. */
void record_busy(struct stream *stream, enum frame_source source, struct thread *thread,
                 struct bin_run run);

/* From an observer, about one process alone. */
void record_process_busy(struct process *process, enum frame_source source,
                         const struct bin_run *run);

/* The rest come from boards, and lie within the process's life. */

/* They reach the series with the calls below. */
void record_equal_bins(struct stream *stream, struct thread *thread, struct bin_queue *queue,
                       int64_t start_ms, struct equal_bins equal);
void record_queued_bins(struct stream *stream, struct thread *thread, struct bin_queue *queue);
/* Into the sum over all jobs, which is served without a visit to each queue. */
void record_summed_bins(struct model *model);

/* Time whose detail is lost, or that is too long for a queue. */
void record_wide_bin(struct stream *stream, struct thread *thread, int64_t start_ms,
                     int64_t width_ms, struct bin bin);

/* Turns the last `change_ns` before an edge from idle to busy, or if negative from busy to idle.
 * With `revives`, the thread was not yet known to be alive in that time. */
void record_amendment(struct stream *stream, struct thread *thread, int64_t until_ms,
                      int64_t change_ns, bool revives);

#endif
