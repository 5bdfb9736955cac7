#include "daemon/model/jobs/busy.h"

#include <stdlib.h>

#include "common/alloc.h"
#include "daemon/model/jobs/watermark.h"

/* Such a job sums its levels as they come, so that serving it does not visit each thread. */
enum { MANY_PROCESSES = 8 };

static void add_to(struct series **series, enum series_kind kind, const struct bin_run *run)
{
    if (!*series)
        *series = series_create(kind);
    series_add(*series, run);
}

static uint64_t busy_ns_of(const struct bin_run *run)
{
    uint64_t busy_ns = 0;
    for (size_t i = 0; i < run->count; i++)
        busy_ns += run->bins[i].busy_ns;
    return busy_ns;
}

static void add_to_process(struct process *process, enum frame_source source,
                           const struct bin_run *run, uint64_t busy_ns)
{
    add_to(&process->busy[source], SERIES_PROCESS, run);
    process->busy_ns[source] += busy_ns;
}

void record_process_busy(struct process *process, enum frame_source source,
                         const struct bin_run *run)
{
    /* A wide first bin may start before the process did, but not a whole one. */
    if (run->start_ms + run->bin_ms > process->life.start_ms)
        add_to_process(process, source, run, busy_ns_of(run));
    process_touch(process);
}

static void add_to_job(struct job *job, unsigned source, const struct bin_run *run,
                       uint64_t busy_ns, bool counts_late)
{
    job->has_regions |= source == SOURCE_REGIONS;
    add_to(&job->busy[source], SERIES_JOB, run);
    job->busy_ns[source] += busy_ns;
    if (counts_late && run->start_ms < job->ready_ms) {
        uint64_t late_ns = busy_ns - bin_run_sum_from(run, job->ready_ms).busy_ns;
        job->late_ns += (int64_t)late_ns < 0 ? -late_ns : late_ns; /* an amendment may take away */
    }
    job->changed = true;
}

static void add_to_stream(struct stream *stream, enum frame_source source, struct thread *thread,
                          const struct bin_run *run, uint64_t busy_ns)
{
    if (thread)
        add_to(&thread->busy, SERIES_THREAD, run);
    if (!stream->is_observer)
        add_to_process(stream->process, source, run, busy_ns);
    process_touch(stream->process);
}

static void add_to_sum(struct model *model, enum frame_source source, const struct bin_run *run,
                       uint64_t busy_ns, bool is_auto)
{
    add_to_job(model->all, source, run, busy_ns, is_auto);
    if (is_auto) {
        add_to(&model->all->busy[SOURCE_AUTO], SERIES_JOB, run);
        model->auto_used_ms[source] = max_i64(model->auto_used_ms[source], bin_run_end_ms(run));
    }
}

static void add_run(struct stream *stream, enum frame_source source, struct thread *thread,
                    const struct bin_run *run)
{
    struct job *job = stream->process->job;
    uint64_t busy_ns = busy_ns_of(run);
    bool is_auto = source == SOURCE_REGIONS || !job->has_regions;
    add_to_stream(stream, source, thread, run, busy_ns);
    add_to_job(job, source, run, busy_ns, is_auto);
    add_to_sum(job->model, source, run, busy_ns, is_auto);
}

void record_busy(struct stream *stream, enum frame_source source, struct thread *thread,
                 struct bin_run run)
{
    struct process *process = stream->process;
    int64_t start_ms = process->life.start_ms;
    job_advance(process->job); /* to tell whether these bins are late */
    stream->sources |= 1U << source;
    stream->reported_ms[source] = max_i64(stream->reported_ms[source], bin_run_end_ms(&run));
    for (; run.count > 0 && run.start_ms < start_ms;
         run.count--, run.bins++, run.start_ms += run.bin_ms) {
        struct bin_run first = {run.start_ms, run.bin_ms, 1, run.bins};
        struct bin rest = bin_run_sum_from(&first, start_ms);
        int64_t rest_ms = bin_run_end_ms(&first) - start_ms;
        if (rest_ms > 0)
            add_run(stream, source, thread, &(struct bin_run){start_ms, rest_ms, 1, &rest});
    }
    if (run.count > 0)
        add_run(stream, source, thread, &run);
}

void record_queued_levels(struct stream *stream, struct thread *thread, struct level_queue *queue)
{
    struct bin bins[LEVELS_SPAN_MS];
    struct bin_run run = level_queue_take(queue, bins);
    if (run.count == 0)
        return;
    uint64_t busy_ns = busy_ns_of(&run);
    add_to_stream(stream, SOURCE_REGIONS, thread, &run, busy_ns);
    if (!stream->job_levels)
        add_to_job(stream->process->job, SOURCE_REGIONS, &run, busy_ns, true);
}

void record_summed_levels(struct job *job)
{
    if (!job->levels || job->levels->bins == 0)
        return;
    struct bin bins[LEVELS_SPAN_MS];
    struct bin_run run = level_sum_take(job->levels, bins);
    if (job == job->model->all)
        add_to_sum(job->model, SOURCE_REGIONS, &run, busy_ns_of(&run), true);
    else
        add_to_job(job, SOURCE_REGIONS, &run, busy_ns_of(&run), true);
}

void record_stream_levels(struct stream *stream)
{
    struct job *job = stream->process->job;
    record_summed_levels(job);
    record_summed_levels(stream->model->all);
    if (!job->levels && job->running >= MANY_PROCESSES)
        job->levels = alloc_zeroed(1, sizeof *job->levels);
    stream->job_levels = job->levels;
}

void record_level(struct stream *stream, struct thread *thread, struct level_queue *queue,
                  int64_t start_ms, struct level level)
{
    while (!level_queue_add(queue, start_ms, level))
        record_queued_levels(stream, thread, queue);
    while (stream->job_levels && !level_sum_add(stream->job_levels, start_ms, level))
        record_summed_levels(stream->process->job);
    while (!level_sum_add(stream->model->all->levels, start_ms, level))
        record_summed_levels(stream->model->all);
}

void record_wide_bin(struct stream *stream, struct thread *thread, int64_t start_ms,
                     int64_t width_ms, struct bin bin)
{
    add_run(stream, SOURCE_REGIONS, thread, &(struct bin_run){start_ms, width_ms, 1, &bin});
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
            &(struct bin_run){until_ms - (int64_t)count, 1, count, bins});
    free(bins);
}
