#include "daemon/model/findings/forecast.h"

#include <math.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "daemon/model/findings/growth.h"

struct share {
    int32_t rank;
    uint64_t busy_ns;
    const struct process *process;
};

/* By rank, and within one the busiest first. */
static int compare_shares(const void *left, const void *right)
{
    const struct share *a = left;
    const struct share *b = right;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return (a->busy_ns < b->busy_ns) - (a->busy_ns > b->busy_ns);
}

struct balance job_balance(const struct job *job)
{
    struct share *shares = alloc_zeroed(job->process_count, sizeof *shares);
    size_t count = 0;
    for (size_t i = 0; i < job->process_count; i++) {
        const struct process *process = job->processes[i];
        if (process->rank >= 0 && process->busy[job_source(job)])
            shares[count++] =
                (struct share){process->rank, process->busy_ns[job_source(job)], process};
    }
    qsort(shares, count, sizeof *shares, compare_shares);

    struct balance balance = {.least_ns = UINT64_MAX};
    uint64_t total_ns = 0;
    for (size_t first = 0, next = 0; first < count; first = next, balance.ranks++) {
        uint64_t rank_ns = 0;
        for (; next < count && shares[next].rank == shares[first].rank; next++)
            rank_ns += shares[next].busy_ns;
        total_ns += rank_ns;
        balance.least_ns = rank_ns < balance.least_ns ? rank_ns : balance.least_ns;
        if (balance.ranks == 0 || rank_ns > balance.most_ns) {
            balance.most_ns = rank_ns;
            balance.slowest = process_who(shares[first].process);
        }
    }
    balance.mean_ns = balance.ranks ? floor((double)total_ns / (double)balance.ranks) : 0;
    free(shares);
    return balance;
}

int job_leak(struct job *job, struct leak *out)
{
    int status = 0;
    *out = (struct leak){NAN, NAN, 0};
    for (size_t i = 0; i < job->process_count; i++) {
        struct process *process = job->processes[i];
        struct digest digest;
        int error = events_digest(&process->events, EVENTS_LEAK_FROM, &digest);
        status = error ? error : status;
        if (error || digest.count == 0 || !(digest.present & BIT(EVENT_RSS_KB)))
            continue;
        struct fit fit = fit_of(&digest.trend[EVENT_RSS_KB]);
        if (isnan(out->kb_per_event) || fit.slope > out->kb_per_event) {
            out->kb_per_event = fit.slope;
            out->standard_error = fit.standard_error;
        }
        double span_s = (double)wrapping_subtract(digest.last.value[EVENT_TIME_MS],
                                                  digest.first.value[EVENT_TIME_MS]) /
                        1000;
        if (process->life.state == STATE_RUNNING && span_s > 0 && growth_is_sure(&fit))
            out->kb_per_s +=
                fit.slope * (double)(digest.last.number - digest.first.number) / span_s;
    }
    return status;
}

double job_seconds_to_limit(const struct job *job, const struct leak *leak)
{
    const struct cgroup *cgroup = &job->cgroup;
    if (job->info.life.state != STATE_RUNNING || cgroup->limit_kb < 0 || cgroup->used_kb < 0)
        return NAN;
    double kb_per_s = isnan(leak->kb_per_event) ? growth_lately(&job->usage) : leak->kb_per_s;
    return kb_per_s > 0 ? (double)max_i64(cgroup->limit_kb - cgroup->used_kb, 0) / kb_per_s : NAN;
}
