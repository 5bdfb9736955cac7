#include "daemon/model/jobs/joining/lifecycle.h"

#include <utlist.h>

#include "daemon/model/jobs/joining/by_identity.h"
#include "daemon/model/jobs/recording/mixture.h"
#include "daemon/model/jobs/recording/watermark.h"

void model_add_job(struct job *job)
{
    by_identity_add_job(job);
    DL_APPEND(job->model->ended, job);
    job->model->job_count++;
}

void model_forget(struct model *model, struct job *job)
{
    DL_DELETE(model->ended, job);
    model->job_count--;
    by_identity_remove_job(job);
    for (; job->process_count > 0; pace_give_way(model->pace))
        job_remove_process(job, job->process_count - 1);
    job_destroy(job);
}

static void list_as_running(struct job *job)
{
    struct model *model = job->model;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the job is in that list */
    DL_DELETE(model->ended, job);
    DL_APPEND(model->running, job);
    model_count_job(job, 1);
}

static void list_as_ended(struct job *job)
{
    struct model *model = job->model;
    DL_DELETE(model->running, job);
    DL_APPEND(model->ended, job);
    model_count_job(job, -1);
}

static void extend_sum(struct model *model, int64_t start_ms)
{
    struct life *all = &model->all->info.life;
    all->start_ms = all->start_ms ? min_i64(all->start_ms, start_ms) : start_ms;
    model->all->changed = true;
}

void model_adopt(struct model *model, struct job *job)
{
    model_add_job(job);
    if (job->info.life.state != STATE_RUNNING)
        return;
    extend_sum(model, job->info.life.start_ms); /* the job may have been stored ahead of it */
    list_as_running(job);
    for (size_t p = 0; p < job->process_count; p++) {
        struct process *process = job->processes[p];
        by_identity_add_process(process);
        for (size_t s = 0; s < process->stream_count && !process->folded; s++)
            by_identity_add_stream(process->streams[s]);
        for (size_t s = 0; s < process->stream_count; s++)
            if (process->streams[s]->open)
                stream_await(process->streams[s]);
        model_count_process(job, process->life.state == STATE_RUNNING);
    }
}

void process_set_running(struct process *process)
{
    struct job *job = process->job;
    struct model *model = job->model;
    int64_t start_ms = process->life.start_ms;
    process->life = (struct life){STATE_RUNNING, start_ms, 0, UNMEASURED, 0};
    if (job->running == 0) {
        list_as_running(job);
        job->info.life = (struct life){STATE_RUNNING, job->info.life.start_ms, 0, UNMEASURED, 0};
    }
    model_count_process(job, 1);
    job->info.life.start_ms = min_i64(job->info.life.start_ms, start_ms);
    extend_sum(model, start_ms);
}

const struct process *process_starter(const struct process *process)
{
    const struct job *job = process->job;
    const struct process *parent = process_parent(process);
    if (parent)
        return parent;
    const struct stream *founder =
        process->stream_count
            ? stream_by_identity(job->model, job->info.uid, process->streams[0]->family)
            : NULL;
    return founder && founder->process != process && founder->process->job == job ? founder->process
                                                                                  : NULL;
}

bool process_is_nested(const struct process *process)
{
    return process->nested || process_starter(process);
}

static void end_job(struct job *job)
{
    struct life life = {STATE_FINISHED, 0, 0, UNMEASURED, 0};
    int64_t end_ms = job->info.life.start_ms;
    for (size_t i = 0; i < job->process_count; i++) {
        const struct process *process = job->processes[i];
        end_ms = max_i64(end_ms, process->life.end_ms);
        if (!process_is_nested(process) && life_is_worse(&process->life, &life))
            life = process->life;
    }
    life.start_ms = job->info.life.start_ms;
    life.end_ms = job->ready_ms = end_ms;
    job->info.life = life;
    if (job->clues.oom_ms) /* what a kill left says nothing of what the job needs */
        job->cgroup.used_kb = max_i64(job->cgroup.used_kb, job->clues.used_before_oom_kb);
    mixture_finish(job);
    list_as_ended(job);
}

/* A process that died has most to tell, so it is the last to be cut short. */
static void hold_spans(struct job *job, struct spans *spans, bool has_died)
{
    enum { JOB_SPANS = 1 << 19, FEW_SPANS = 16 };
    size_t held = spans->count;
    if (job->held_spans > (has_died ? 2 * JOB_SPANS : JOB_SPANS))
        spans_trim(spans, FEW_SPANS);
    job_lose(job, LOSS_spans_dropped, spans->count < held);
    job->held_spans += spans->count;
}

void model_end_process(struct process *process, const struct life *ending)
{
    struct life life = *ending;
    life.start_ms = process->life.start_ms;
    life.end_ms = max_i64(life.end_ms, life.start_ms);
    for (size_t source = 0; source < SOURCE_COUNT; source++) {
        if (process->busy[source])
            life.end_ms = max_i64(life.end_ms, series_end_ms(process->busy[source]));
        series_pack(process->busy[source]);
    }
    for (size_t s = 0; s < process->stream_count; s++) {
        struct stream *stream = process->streams[s];
        stream->open = false;
        stream_stop_awaiting(stream);
        model_return_names(process->job, stream_drop_unused_regions(stream));
        for (size_t t = 0; t < stream->thread_count; t++) {
            stream->threads[t].alive = false;
            series_pack(stream->threads[t].busy);
            hold_spans(process->job, &stream->threads[t].spans, life.state != STATE_FINISHED);
        }
    }
    region_bins_pack(&process->region_bins);
    process->life = life;
    if (!process->observer)
        usage_shift(&process->job->usage, process->usage.now, SHIFT_LEVELS, -1);
    usage_end(process->usage.now);
    process->usage.changed = true;
    process_touch(process);
    model_urge(process->job);
    model_count_process(process->job, -1);
    if (process->job->running == 0)
        end_job(process->job);
}

void model_destroy(struct model *model)
{
    DL_CONCAT(model->ended, model->running);
    while (model->ended)
        model_forget(model, model->ended);
    model_free(model);
}
