#include "daemon/model/jobs/recording/mixture.h"

#include <stdio.h>
#include <string.h>

#include "proto/frames/companion_regions.h"

/* Less is what processes do as they exit, which is in no bin. */
#define OWED_NOTABLE_NS (100 * NS_PER_MS)

void mixture_note_usage(struct process *process, const struct usage_sample *sample)
{
    int64_t cpu_ns = usage_cpu_ns(sample->value);
    if (process->observer && !process->sorted_cpu_ns && cpu_ns >= 0)
        process->sorted_cpu_ns = max_i64(cpu_ns, 1);
}

void mixture_prepare(struct job *job, enum frame_source source)
{
    job->has_regions |= source == SOURCE_REGIONS;
    if (job->busy[SOURCE_AUTO] || !job->has_regions ||
        !(source == SOURCE_CPU || job->busy[SOURCE_CPU]))
        return;
    enum frame_source so_far = job->busy[SOURCE_REGIONS] ? SOURCE_REGIONS : SOURCE_CPU;
    job->busy[SOURCE_AUTO] = series_create(SERIES_JOB);
    job_series_part.merge(&job->busy[SOURCE_AUTO], &job->busy[so_far]);
    job->mixture.plain_ns = so_far == SOURCE_CPU ? (int64_t)job->busy_ns[SOURCE_CPU] : 0;
}

/* Returns whether the process has regions. */
static bool catch_up(struct process *process)
{
    if (process->life.state == STATE_RUNNING && !process_has_regions(process))
        process_refresh(process, REFRESH_TOTALS); /* its frames may bring the first name late */
    bool has_regions = process_has_regions(process);
    const struct stream *own = process_own_stream(process);
    int64_t cpu_ns = max_i64(process_cpu_ns(process),
                             own && own->read_cpu_ns ? own->read_cpu_ns(own) : UNMEASURED);
    if (cpu_ns > process->sorted_cpu_ns) {
        int64_t *owed_ns = &process->job->mixture.owed_ns;
        *owed_ns = wrapping_add(*owed_ns, has_regions ? cpu_ns - process->sorted_cpu_ns : 0);
        process->sorted_cpu_ns = cpu_ns;
        process_touch(process);
    }
    return has_regions;
}

/* Returns whether a process with regions runs in the tree. */
static bool catch_up_with_tree(const struct process *root)
{
    bool runs = false;
    for (size_t i = 0; i < root->job->process_count; i++) {
        struct process *process = root->job->processes[i];
        if (process->sorted_cpu_ns && process->observer == root->index + 1 && catch_up(process))
            runs |= process->life.state == STATE_RUNNING;
    }
    return runs;
}

bool mixture_sort(const struct stream *stream, const struct bin_run *run, struct bin *plain)
{
    struct mixture *mixture = &stream->process->job->mixture;
    if (!stream->is_observer &&
        ((stream->sources & HELLO_SENDS_REGIONS) || process_has_regions(stream->process)))
        return false;
    bool has_regions = stream->is_observer && catch_up_with_tree(stream->process);
    uint64_t rest_ns = bin_run_sum_from(run, run->start_ms).busy_ns;
    int64_t paid_ns = max_i64(min_i64(mixture->owed_ns, (int64_t)rest_ns), 0);
    uint64_t plain_ns = rest_ns - (uint64_t)paid_ns;
    mixture->owed_ns -= paid_ns;
    has_regions |= paid_ns > 0;
    bool has_any = plain_ns > 0 || !has_regions;
    for (size_t i = 0; i < run->count; i++) {
        struct bin bin = run->bins[i];
        uint64_t part_ns =
            rest_ns ? (uint64_t)((unsigned __int128)plain_ns * bin.busy_ns / rest_ns) : 0;
        rest_ns -= bin.busy_ns;
        plain_ns -= part_ns;
        /* The threads in regions are alive in that source, and the tree's cannot be told apart. */
        plain[i] = (struct bin){part_ns, has_regions ? part_ns : bin.alive_ns};
    }
    return has_any;
}

/* A program that never asked for regions would not expect its other threads to count as idle. */
static void note_threads_beside_teams(struct job *job)
{
    int64_t outside_ns = 0;
    for (size_t p = 0; p < job->process_count; p++) {
        const struct stream *stream = process_own_stream(job->processes[p]);
        if (stream &&
            strcmp(stream_region_name(stream, REGION_OVERFLOW + 1), OPENMP_RUN_REGION) == 0)
            outside_ns = wrapping_add(outside_ns, process_cpu_outside_boards_ns(job->processes[p]));
    }
    char message[160];
    snprintf(message, sizeof message,
             "busy time lacks %.1f s of CPU time of threads outside OpenMP; source=cpu has it",
             (double)outside_ns / NS_PER_S);
    if (outside_ns >= OWED_NOTABLE_NS)
        model_set_notice(job, "openmp", message);
}

void mixture_finish(struct job *job)
{
    note_threads_beside_teams(job);
    if (job_source(job) != SOURCE_AUTO || job->mixture.owed_ns < OWED_NOTABLE_NS)
        return;
    char message[128];
    snprintf(message, sizeof message,
             "up to %.1f s of busy time may count twice, in regions and as CPU time",
             (double)job->mixture.owed_ns / NS_PER_S);
    model_set_notice(job, "busy", message);
}
