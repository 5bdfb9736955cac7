#include "daemon/model/jobs/joining/fold.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "daemon/model/calltree/calltree_merge.h"
#include "daemon/model/jobs/joining/by_identity.h"
#include "daemon/model/jobs/queries/region_table.h"
#include "daemon/model/jobs/queries/region_tree.h"

/* Processes that nothing in the job started decide its state, and a failure may explain it. */
static int worth(const struct process *process)
{
    return !process->nested ? 2 : process->life.signal || process->life.exit_code > 0;
}

static struct process *choose_victim(const struct job *job)
{
    struct process *victim = NULL;
    size_t old =
        job->process_count - job->process_count / 4; /* so that news is never crowded out */
    for (size_t i = 0; i < job->process_count && !(victim && worth(victim) <= (i >= old)); i++) {
        struct process *process = job->processes[i];
        if (process->life.state != STATE_RUNNING && !process->folded &&
            (!victim || worth(process) < worth(victim)))
            victim = process;
    }
    return victim;
}

void fold_begin(struct process *sum, const struct process *first)
{
    sum->name = alloc_text(FOLD_NAME);
    sum->nested = true;
    sum->life =
        (struct life){STATE_FINISHED, first->life.start_ms, first->life.end_ms, UNMEASURED, 0};
    process_add_stream(sum);
}

static struct process *find_sum(struct job *job, const struct process *first)
{
    for (size_t i = 0; i < job->process_count; i++)
        if (job->processes[i]->folded)
            return job->processes[i];
    struct process *sum = job_add_process(job);
    fold_begin(sum, first);
    return sum;
}

static void fold_regions(struct process *sum, struct process *const *victims, size_t count)
{
    struct process **all = alloc_zeroed(count + 1, sizeof(struct process *));
    all[0] = sum;
    memcpy(all + 1, victims, count * sizeof(struct process *));
    struct region_list table = region_table_collect(all, count + 1);
    free(all);
    if (table.count == 0 && table.errors == 0)
        return;
    stream_destroy(sum->streams[0]);
    sum->stream_count = 0;
    struct stream *stream = process_add_stream(sum);
    stream->errors = table.errors;
    for (size_t i = 0; i < table.count; i++) {
        bool fits = i + 1 < FRAME_MAX_REGIONS;
        struct region *region = stream_region(stream, fits ? i + 1 : REGION_OVERFLOW);
        region_merge(region, &table.rows[i].region);
        region->name = fits ? alloc_text(table.rows[i].region.name) : NULL;
        region->named = region->changed = region->histogram_changed = true;
    }
    region_list_free(&table);
}

static void fold_figures(struct process *sum, const struct process *victim)
{
    sum->busy_ns[SOURCE_REGIONS] += victim->busy_ns[SOURCE_REGIONS];
    if (victim->folded || !process_has_regions(victim))
        sum->busy_ns[SOURCE_CPU] += victim->busy_ns[SOURCE_CPU];
    sum->latest.cpu_ns = measured_add(sum->latest.cpu_ns, process_cpu_ns(victim));
    struct life life =
        !victim->nested && life_is_worse(&victim->life, &sum->life) ? victim->life : sum->life;
    if (victim->life.state == STATE_RUNNING || sum->life.state == STATE_RUNNING)
        life.state = STATE_RUNNING;
    life.start_ms = min_i64(sum->life.start_ms, victim->life.start_ms);
    life.end_ms = max_i64(sum->life.end_ms, victim->life.end_ms);
    sum->life = life;
    sum->nested &= victim->nested;
    sum->folded += victim->folded ? victim->folded : 1;
}

void fold_add(struct process *sum, struct process *const *victims, size_t count, bool with_regions)
{
    if (with_regions)
        fold_regions(sum, victims, count);
    for (size_t i = 0; i < count; i++)
        fold_figures(sum, victims[i]);
}

void fold_oldest_process(struct job *job)
{
    struct process *victim = choose_victim(job);
    if (!victim)
        return;
    struct process *sum = find_sum(job, victim);
    fold_add(sum, &victim, 1, true);
    region_tree_add(&job->paths, victim);
    if (job->paths.places.count > 2 * PATHS_MAX) {
        calltree_make_room(&job->paths, job_pace(job));
        job_lose(job, LOSS_paths_cut, 1);
    }
    for (size_t s = 0; s < victim->stream_count; s++)
        for (size_t t = 0; t < victim->streams[s]->thread_count; t++)
            job->held_spans -= victim->streams[s]->threads[t].spans.count;

    struct events *events = &victim->events;
    events_settle(events);
    sum->events.skipped += events_count(events);
    sum->events.dropped += events->dropped;
    process_touch(sum);

    job_lose(job, LOSS_processes_folded, 1);
    bytes_put(&job->removed_processes, victim->index);
    for (size_t i = 0; i < victim->stream_count; i++)
        model_return_names(job,
                           victim->streams[i]->region_count + victim->streams[i]->thread_count);
    model_return_names(job, victim->tasks.count);
    by_identity_remove_process(victim);
    job_remove_process(job, job_find_process(job, victim->index));
}
