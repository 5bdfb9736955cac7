#include "daemon/model/jobs/recording/busy.h"

#include <stdlib.h>

#include "common/alloc.h"
#include "daemon/model/jobs/recording/mixture.h"

static void add_to(struct series **series, enum series_kind kind, const struct bin_run *run)
{
    if (!*series)
        *series = series_create(kind);
    series_add(*series, run);
}

static uint64_t busy_ns_of(const struct bin_run *run)
{
    uint64_t busy_ns = 0;
    run = run->sums ? run->sums : run;
    for (size_t i = 0; i < run->count; i++)
        busy_ns += run->bins[i].busy_ns;
    return busy_ns;
}

static void add_to_process(struct process *process, enum frame_source source,
                           const struct bin_run *run)
{
    add_to(&process->busy[source], SERIES_PROCESS, run);
    process->busy_ns[source] += busy_ns_of(run);
}

void record_process_busy(struct process *process, enum frame_source source,
                         const struct bin_run *run)
{
    /* A wide first bin may start before the process did, but not a whole one. */
    if (run->start_ms + run->bin_ms > process->life.start_ms)
        add_to_process(process, source, run);
    process_touch(process);
}

static void add_to_source(struct job *job, enum frame_source source, const struct bin_run *run)
{
    add_to(&job->busy[source], SERIES_JOB, run);
    job->busy_ns[source] += busy_ns_of(run);
    job->changed = true;
    if (job != job->model->all)
        add_to(&job->unsaved_busy[source], SERIES_COARSE, run);
}

static void add_to_auto(struct job *job, enum frame_source source, const struct bin_run *run)
{
    struct model *model = job->model;
    if (run->start_ms < job->ready_ms) {
        uint64_t late_ns = busy_ns_of(run) - bin_run_sum_from(run, job->ready_ms).busy_ns;
        job->late_ns += (int64_t)late_ns < 0 ? -late_ns : late_ns; /* an amendment may take away */
    }
    if (job == model->all || job->busy[SOURCE_AUTO])
        add_to(&job->busy[SOURCE_AUTO], SERIES_JOB, run);
    if (job == model->all)
        model->auto_used_ms[source] = max_i64(model->auto_used_ms[source], bin_run_end_ms(run));
    else
        add_to(&job->unsaved_busy[SOURCE_AUTO], SERIES_COARSE, run);
}

/* `chosen` is the part of the run that belongs in SOURCE_AUTO, or NULL. */
static void add_to_job(struct job *job, enum frame_source source, const struct bin_run *run,
                       const struct bin_run *chosen)
{
    if (job != job->model->all)
        mixture_prepare(job, source);
    add_to_source(job, source, run);
    if (chosen)
        add_to_auto(job, source, chosen);
    if (chosen && source == SOURCE_CPU)
        job->mixture.plain_ns = wrapping_add(job->mixture.plain_ns, (int64_t)busy_ns_of(chosen));
}

static void add_to_stream(struct stream *stream, enum frame_source source, struct thread *thread,
                          const struct bin_run *run)
{
    if (thread)
        add_to(&thread->busy, SERIES_THREAD, run);
    if (!stream->is_observer)
        add_to_process(stream->process, source, run);
    process_touch(stream->process);
}

static void add_run(struct stream *stream, enum frame_source source, struct thread *thread,
                    const struct bin_run *run)
{
    struct job *job = stream->process->job;
    struct bin *bins = source == SOURCE_CPU ? alloc_resize(NULL, run->count, sizeof *bins) : NULL;
    struct bin_run plain = {run->start_ms, run->bin_ms, run->count, bins, NULL};
    const struct bin_run *chosen = run;
    if (source == SOURCE_CPU)
        chosen = mixture_sort(stream, run, bins) ? &plain : NULL;
    add_to_stream(stream, source, thread, run);
    add_to_job(job, source, run, chosen);
    add_to_job(job->model->all, source, run, chosen);
    free(bins);
}

void record_busy(struct stream *stream, enum frame_source source, struct thread *thread,
                 struct bin_run run)
{
    struct process *process = stream->process;
    int64_t start_ms = process->life.start_ms;
    stream->sources |= 1U << source;
    stream->reported_ms[source] = max_i64(stream->reported_ms[source], bin_run_end_ms(&run));
    for (; run.count > 0 && run.start_ms < start_ms;
         run.count--, run.bins++, run.start_ms += run.bin_ms) {
        struct bin_run first = {run.start_ms, run.bin_ms, 1, run.bins, NULL};
        struct bin rest = bin_run_sum_from(&first, start_ms);
        int64_t rest_ms = bin_run_end_ms(&first) - start_ms;
        if (rest_ms > 0)
            add_run(stream, source, thread, &(struct bin_run){start_ms, rest_ms, 1, &rest, NULL});
    }
    if (run.count > 0)
        add_run(stream, source, thread, &run);
}

void record_queued_bins(struct stream *stream, struct thread *thread, struct bin_queue *queue)
{
    struct bin bins[QUEUE_SPAN_MS], room[QUEUE_SPAN_MS / SERIES_COARSE_BIN_MS + 2];
    struct bin_run run = bin_queue_take(queue, bins);
    if (run.count == 0)
        return;
    struct bin_run sums = series_sum_up(&run, room);
    run.sums = &sums;
    add_to_stream(stream, SOURCE_REGIONS, thread, &run);
    add_to_job(stream->process->job, SOURCE_REGIONS, &run, &run);
}

void record_summed_bins(struct model *model)
{
    if (!model->queued)
        return;
    struct bin bins[QUEUE_SPAN_MS];
    struct bin_run run = bin_sum_take(&model->queued, bins);
    add_to_job(model->all, SOURCE_REGIONS, &run, &run);
}

void record_equal_bins(struct stream *stream, struct thread *thread, struct bin_queue *queue,
                       int64_t start_ms, struct equal_bins equal)
{
    while (!bin_queue_add(queue, start_ms, equal))
        record_queued_bins(stream, thread, queue);
    while (!bin_sum_add(&stream->model->queued, start_ms, equal))
        record_summed_bins(stream->model);
}

void record_wide_bin(struct stream *stream, struct thread *thread, int64_t start_ms,
                     int64_t width_ms, struct bin bin)
{
    add_run(stream, SOURCE_REGIONS, thread, &(struct bin_run){start_ms, width_ms, 1, &bin, NULL});
}

void record_amendment(struct stream *stream, struct thread *thread, int64_t until_ms,
                      int64_t change_ns, bool revives)
{
    size_t count = (size_t)(ceil_to(llabs(change_ns), NS_PER_MS) / NS_PER_MS);
    struct bin *bins = alloc_zeroed(count, sizeof *bins);
    for (size_t i = count; i-- > 0;) {
        int64_t part_ns = clamp_i64(change_ns, -NS_PER_MS, NS_PER_MS);
        bins[i].busy_ns = (uint64_t)part_ns; /* sums wrap, so this subtracts too */
        bins[i].alive_ns = revives ? (uint64_t)part_ns : 0;
        change_ns -= part_ns;
    }
    add_run(stream, SOURCE_REGIONS, thread,
            &(struct bin_run){until_ms - (int64_t)count, 1, count, bins, NULL});
    free(bins);
}
