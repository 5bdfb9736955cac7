#include "daemon/model/jobs/recording/watermark.h"

#include <utlist.h>

#include "daemon/model/jobs/recording/busy.h"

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

static int64_t reported_by_all_ms(const struct model *model)
{
    int64_t through_ms = model->advanced_ms - MODEL_MARGIN_MS;
    for (const struct stream *stream = model->awaited; stream; stream = stream->next)
        through_ms = min_i64(through_ms, reported_ms(stream));
    return through_ms;
}

/* Also has their queued bins recorded. */
static int64_t reported_by_job_ms(const struct job *job)
{
    int64_t through_ms = INT64_MAX;
    for (size_t p = 0; p < job->process_count; p++) {
        job_give_way(job);
        const struct process *process = job->processes[p];
        for (size_t s = 0; process->life.state == STATE_RUNNING && s < process->stream_count; s++) {
            struct stream *stream = process->streams[s];
            if (stream->refresh)
                stream->refresh(stream, REFRESH_BINS);
            through_ms = min_i64(through_ms, reported_ms(stream));
        }
    }
    return through_ms == INT64_MAX ? job->model->advanced_ms - MODEL_MARGIN_MS : through_ms;
}

void job_advance(struct job *job)
{
    struct model *model = job->model;
    if (job == model->all)
        record_summed_bins(model);
    if ((job->running == 0 && job != model->all) || job->advances == model->advances)
        return;
    job->advances = model->advances;
    int64_t through_ms = job == model->all ? reported_by_all_ms(model) : reported_by_job_ms(job);
    int64_t now_ms = model->advanced_ms;
    job->ready_ms =
        max_i64(job->ready_ms, clamp_i64(through_ms, now_ms - MODEL_PATIENCE_MS, now_ms));
}

void job_refresh(struct job *job, enum refresh_depth depth)
{
    job_advance(job);
    for (size_t p = 0; job->running > 0 && p < job->process_count; p++) {
        job_give_way(job);
        process_refresh(job->processes[p], depth);
    }
}

void model_set_clock(struct model *model, int64_t now_ms)
{
    model->advanced_ms = now_ms;
    model->advances++;
}

void model_advance(struct model *model, int64_t now_ms)
{
    model_set_clock(model, now_ms);
    job_advance(model->all);
}
