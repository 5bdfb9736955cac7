#include "daemon/model/findings/evidence/shares.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "daemon/model/jobs/model.h"
#include "proto/frames/companion_regions.h"

#define UNEVEN_RATIO 1.05
#define REGION_LEAST_EXCESS_NS 1e6
/* Less is start-up, or a few turns that the scheduler gave to another process. */
#define RANK_LEAST_EXCESS_NS 1e8

static void add_region(struct region_time *time, const struct region *region)
{
    const struct region_totals *totals = &region->totals;
    time->self_ns += (double)region_self_ns(totals);
    time->lacks_open |= totals->open_self_ns < 0;
    if (region->name && (totals->count || totals->open_ns) &&
        strncmp(region->name, MPI_CALL_PREFIX, strlen(MPI_CALL_PREFIX)) == 0)
        time->mpi_ns = fmax(time->mpi_ns, 0) + (double)totals->total_ns + (double)totals->open_ns;
}

struct region_time region_time_of_list(const struct region_list *list)
{
    struct region_time time = {.mpi_ns = NAN};
    for (size_t i = 0; i < list->count; i++)
        add_region(&time, &list->rows[i].region);
    return time;
}

struct region_time region_time_of_job(const struct job *job)
{
    if (job->overview)
        return region_time_of_list(&job->overview->regions);
    struct region_time time = {.mpi_ns = NAN};
    for (size_t p = 0; p < job->process_count; p++) {
        job_give_way(job);
        const struct process *process = job->processes[p];
        for (size_t s = 0; s < process->stream_count; s++)
            for (size_t i = 0; i < process->streams[s]->region_count; i++)
                add_region(&time, &process->streams[s]->regions[i]);
    }
    return time;
}

/* It stands for no place in the code, so it is nothing to blame. */
static bool is_whole_run(const struct region *region)
{
    return strcmp(region->name, MPI_RUN_REGION) == 0 ||
           strcmp(region->name, OPENMP_RUN_REGION) == 0;
}

const struct region *costliest_region(const struct region_list *list)
{
    struct region_time time = region_time_of_list(list);
    return time.self_ns > 0 && !time.lacks_open && !is_whole_run(&list->rows[0].region)
               ? &list->rows[0].region
               : NULL;
}

static bool exceeds_mean(const struct spread *spread, double least_ns)
{
    double most_ns = (double)spread->most.total_ns, mean_ns = spread_mean_ns(spread);
    return mean_ns > 0 && most_ns / mean_ns >= UNEVEN_RATIO && most_ns - mean_ns >= least_ns;
}

bool region_is_uneven(const struct region_figures *row)
{
    double open_ns = (double)row->region.totals.open_ns;
    return !is_whole_run(&row->region) &&
           exceeds_mean(&row->users, REGION_LEAST_EXCESS_NS + open_ns);
}

bool balance_is_uneven(const struct spread *balance)
{
    return !balance->may_spin && exceeds_mean(balance, RANK_LEAST_EXCESS_NS);
}

struct share {
    int32_t rank;
    enum frame_source source;
    uint64_t busy_ns;
    const struct process *process;
};

/* By rank, and within one the busiest of those with regions first. */
static int compare_shares(const void *left, const void *right)
{
    const struct share *a = left, *b = right;
    if (a->rank != b->rank)
        return COMPARE(a->rank, b->rank);
    return a->source != b->source ? COMPARE(a->source, b->source) : COMPARE(b->busy_ns, a->busy_ns);
}

struct spread job_balance(const struct job *job)
{
    struct share *shares = alloc_zeroed(job->process_count, sizeof *shares);
    size_t count = 0;
    for (size_t i = 0; i < job->process_count; i++) {
        job_give_way(job);
        const struct process *process = job->processes[i];
        enum frame_source source = process_source(process);
        if (process->rank >= 0 && process->busy[source])
            shares[count++] =
                (struct share){process->rank, source, process->busy_ns[source], process};
    }
    qsort(shares, count, sizeof *shares, compare_shares);

    struct spread balance = {0};
    for (size_t first = 0, next = 0; first < count; first = next) {
        enum frame_source source = shares[first].source;
        struct extreme rank = {.who = process_who(shares[first].process)};
        for (; next < count && shares[next].rank == shares[first].rank; next++)
            rank.total_ns += shares[next].source == source ? shares[next].busy_ns : 0;
        spread_add(&balance, (struct spread){1, rank.total_ns, rank, rank, source == SOURCE_CPU});
    }
    free(shares);
    /* A node states its mean in whole nanoseconds. */
    balance.total_ns -= balance.count ? balance.total_ns % balance.count : 0;
    return balance;
}
