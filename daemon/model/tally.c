#include "daemon/model/tally.h"

#include <math.h>
#include <stdlib.h>
#include <utlist.h>

#include "daemon/model/alloc.h"
#include "daemon/model/outlook.h"
#include "daemon/model/region_table.h"

static double measured(int64_t value, double unit)
{
    return value < 0 ? NAN : (double)value * unit;
}

static void tally_events(struct job *job, double *figure)
{
    struct leak leak;
    job_leak(job, &leak); /* a scrape does not wait for the disk; the next one has the rest */
    figure[TALLY_LEAK_BYTES] = leak.kb_per_event * 1024;
    figure[TALLY_LEAK_ERROR_BYTES] = leak.standard_error * 1024;
    figure[TALLY_TO_LIMIT_S] = job_seconds_to_limit(job, &leak);
    int64_t last_ms = 0;
    for (size_t i = 0; i < job->process_count; i++) {
        const struct process *process = job->processes[i];
        figure[TALLY_EVENTS] += (double)events_count(&process->events);
        figure[TALLY_EVENTS_DROPPED] += (double)process->events.dropped;
        last_ms = max_i64(last_ms, process->last_event_ms);
    }
    figure[TALLY_LAST_EVENT_S] = last_ms ? (double)last_ms / 1000 : NAN;
}

static void tally_regions(const struct job *job, struct tally *tally)
{
    struct region_table table;
    region_table_build(&table, job, NULL);
    for (size_t i = 0; i < table.count && i < TALLY_REGIONS; i++) {
        const struct region *region = &table.rows[i].region;
        tally->regions[i].name = alloc_text(region->name);
        tally->regions[i].self_s = (double)region->totals.self_ns / NS_PER_S;
        tally->regions[i].calls = (double)region->totals.count;
    }
    region_table_free(&table);
}

struct tally *tally_create(struct job *job)
{
    struct tally *tally = alloc_zeroed(1, sizeof *tally);
    double *figure = tally->figure;
    job_refresh(job, REFRESH_TOTALS);
    job_info_copy(&tally->info, &job->info);
    tally_events(job, figure);
    tally_regions(job, tally);

    struct balance balance = job_balance(job);
    int64_t cpu_ns = job_cpu_ns(job);
    figure[TALLY_BUSY_S] =
        job->busy[job_source(job)] ? (double)job->busy_ns[job_source(job)] / NS_PER_S : NAN;
    figure[TALLY_CPU_S] = cpu_ns < 0 ? NAN : (double)cpu_ns / NS_PER_S;
    figure[TALLY_START_S] = (double)job->info.life.start_ms / 1000;
    figure[TALLY_PROCESSES] = (double)job->running;
    figure[TALLY_RESIDENT_BYTES] = measured(job->usage.now[USAGE_RSS_KB], 1024);
    figure[TALLY_PEAK_RESIDENT_BYTES] = measured(job->usage.peak[USAGE_RSS_KB], 1024);
    figure[TALLY_LIMIT_BYTES] = measured(job->cgroup.limit_kb, 1024);
    figure[TALLY_OOM_KILLS] = measured(job->cgroup.oom_kills, 1);
    figure[TALLY_RANKS] = balance.ranks ? (double)balance.ranks : NAN;
    figure[TALLY_SLOWEST_BUSY_S] = balance.ranks ? (double)balance.most_ns / NS_PER_S : NAN;
    figure[TALLY_EXIT_CODE] = measured(job->info.life.exit_code, 1);
    return tally;
}

void tally_destroy(struct tally *tally)
{
    for (size_t i = 0; i < TALLY_REGIONS; i++)
        free(tally->regions[i].name);
    job_info_free(&tally->info);
    free(tally);
}

void tallies_expire(struct model *model, int64_t now_ms)
{
    while (model->tallies && (model->tally_count > TALLY_MAX_JOBS ||
                              model->tallies->info.life.end_ms < now_ms - TALLY_KEEP_MS)) {
        struct tally *oldest = model->tallies;
        DL_DELETE(model->tallies, oldest);
        model->tally_count--;
        tally_destroy(oldest);
    }
}

void tallies_keep(struct job *job, int64_t now_ms)
{
    struct model *model = job->model;
    if (job->info.life.end_ms < now_ms - TALLY_KEEP_MS)
        return;
    struct tally *tally = tally_create(job);
    DL_APPEND(model->tallies, tally);
    model->tally_count++;
    tallies_expire(model, now_ms);
}
