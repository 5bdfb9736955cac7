/* How far bins may be served: once every source has reported past them, or has been waited for long
 * enough. */
#ifndef MODEL_JOBS_RECORDING_WATERMARK_H
#define MODEL_JOBS_RECORDING_WATERMARK_H

#include "daemon/model/jobs/model.h"

/* Has bins wait for a stream, for as long as it stays open. */
void stream_await(struct stream *stream);
void stream_stop_awaiting(struct stream *stream);

/* Moves the clock on. Jobs follow with job_advance. */
void model_set_clock(struct model *model, int64_t now_ms);

/* Likewise, and has the sum over all jobs follow at once, which visits every running stream. */
void model_advance(struct model *model, int64_t now_ms);

/* Brings the series and ready_ms of a job, or of the sum, up to the clock. Doing so for each job
 * every time would cost more than the scan. */
void job_advance(struct job *job);

/* As job_advance, and then process_refresh for each running process. */
void job_refresh(struct job *job, enum refresh_depth depth);

#endif
