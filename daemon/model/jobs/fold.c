#include "daemon/model/jobs/fold.h"

#include <stdlib.h>

#include "common/alloc.h"
#include "daemon/model/jobs/by_identity.h"
#include "daemon/model/jobs/region_table.h"

/* Processes that nothing in the job started decide its state, so they are the last to go. */
static struct process *choose_victim(const struct job *job)
{
    struct process *victim = NULL;
    for (size_t i = 0; i < job->process_count && !(victim && victim->nested); i++) {
        struct process *process = job->processes[i];
        if (process->life.state != STATE_RUNNING && !process->folded &&
            (!victim || process->nested))
            victim = process;
    }
    return victim;
}

static struct process *find_sum(struct job *job, const struct process *first)
{
    for (size_t i = 0; i < job->process_count; i++)
        if (job->processes[i]->folded)
            return job->processes[i];
    struct process *sum = job_add_process(job);
    sum->name = alloc_text("(others)");
    sum->nested = true;
    sum->life =
        (struct life){STATE_FINISHED, first->life.start_ms, first->life.end_ms, UNMEASURED, 0};
    process_add_stream(sum);
    return sum;
}

static void fold_regions(struct process *sum, const struct process *victim)
{
    struct region_table table;
    region_table_collect(&table, (const struct process *[]){sum, victim}, 2);
    if (table.count == 0 && table.errors == 0) {
        region_table_free(&table);
        return;
    }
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
    region_table_free(&table);
}

void fold_oldest_process(struct job *job)
{
    struct process *victim = choose_victim(job);
    if (!victim)
        return;
    struct process *sum = find_sum(job, victim);
    fold_regions(sum, victim);

    struct events *events = &victim->events;
    events_settle(events);
    sum->events.skipped += events_count(events) + events->inbox_count;
    sum->events.dropped += events->dropped;
    for (size_t source = 0; source < SOURCE_COUNT; source++)
        sum->busy_ns[source] += victim->busy_ns[source];
    if (process_cpu_ns(victim) >= 0)
        sum->latest.cpu_ns = wrapping_add(max_i64(sum->latest.cpu_ns, 0), process_cpu_ns(victim));

    struct life life =
        !victim->nested && life_is_worse(&victim->life, &sum->life) ? victim->life : sum->life;
    life.start_ms = min_i64(sum->life.start_ms, victim->life.start_ms);
    life.end_ms = max_i64(sum->life.end_ms, victim->life.end_ms);
    sum->life = life;
    sum->nested &= victim->nested;
    sum->folded++;
    process_touch(sum);

    job->model->counters.processes_folded++;
    bytes_put(&job->removed_processes, victim->index);
    for (size_t i = 0; i < victim->stream_count; i++)
        model_return_names(job,
                           victim->streams[i]->region_count + victim->streams[i]->thread_count);
    by_identity_remove_process(victim);
    job_remove_process(job, job_find_process(job, victim->index));
}
