/* How far bins may be served: once every source has reported past them, or has been waited for long
 * enough. */
#ifndef MODEL_JOBS_WATERMARK_H
#define MODEL_JOBS_WATERMARK_H

#include "daemon/model/jobs/model.h"

/* Has bins wait for a stream, for as long as it stays open. */
void stream_await(struct stream *stream);
void stream_stop_awaiting(struct stream *stream);

/* Moves the clock on, and with it the sum over all jobs. */
void model_advance(struct model *model, int64_t now_ms);

/* As model_advance, but no more bins of the sum over all jobs become ready. */
void model_advance_jobs(struct model *model, int64_t now_ms);

/* Brings a job's series and ready_ms up to the last model_advance. Doing so for each job every time
 * would cost more than the scan. */
void job_advance(struct job *job);

/* As job_advance, and then process_refresh for each running process. */
void job_refresh(struct job *job, enum refresh_depth depth);

#endif
