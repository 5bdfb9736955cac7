#include "daemon/model/jobs/watermark.h"

#include <utlist.h>

#include "daemon/model/jobs/busy.h"

void stream_await(struct stream *stream)
{
    if (!stream->prev)
        DL_APPEND(stream->model->awaited, stream);
}

void stream_stop_awaiting(struct stream *stream)
{
    if (stream->prev)
        DL_DELETE(stream->model->awaited, stream);
    stream->prev = NULL;
}

/* INT64_MAX if nothing waits for the stream. */
static int64_t reported_ms(const struct stream *stream)
{
    int64_t through_ms = INT64_MAX;
    for (uint64_t sources = stream->open && !stream->detached ? stream->sources : 0; sources;)
        through_ms = min_i64(through_ms, stream->reported_ms[take_bit(&sources)]);
    return through_ms;
}

static void raise_ready(struct job *job, int64_t through_ms)
{
    int64_t now_ms = job->model->advanced_ms;
    through_ms = through_ms == INT64_MAX ? now_ms - MODEL_MARGIN_MS : through_ms;
    job->ready_ms =
        max_i64(job->ready_ms, clamp_i64(through_ms, now_ms - MODEL_PATIENCE_MS, now_ms));
}

void model_advance(struct model *model, int64_t now_ms)
{
    int64_t through_ms = now_ms - MODEL_MARGIN_MS;
    const struct stream *stream = NULL;
    DL_FOREACH (model->awaited, stream)
        through_ms = min_i64(through_ms, reported_ms(stream));
    model_advance_jobs(model, now_ms);
    raise_ready(model->all, through_ms);
}

void job_advance(struct job *job)
{
    if (job->running == 0 || job->advances == job->model->advances)
        return;
    job->advances = job->model->advances;
    record_summed_levels(job);
    int64_t through_ms = INT64_MAX;
    for (size_t p = 0; p < job->process_count; p++) {
        const struct process *process = job->processes[p];
        for (size_t s = 0; process->life.state == STATE_RUNNING && s < process->stream_count; s++) {
            struct stream *stream = process->streams[s];
            if (stream->refresh && !stream->job_levels)
                stream->refresh(stream, REFRESH_BINS);
            through_ms = min_i64(through_ms, reported_ms(stream));
        }
    }
    raise_ready(job, through_ms);
}

void job_refresh(struct job *job, enum refresh_depth depth)
{
    job_advance(job);
    for (size_t p = 0; job->running > 0 && p < job->process_count; p++)
        process_refresh(job->processes[p], depth);
}

void model_advance_jobs(struct model *model, int64_t now_ms)
{
    record_summed_levels(model->all);
    model->advanced_ms = now_ms;
    model->advances++;
}
