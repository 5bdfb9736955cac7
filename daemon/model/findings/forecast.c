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
        if (!balance.slowest || rank_ns > balance.most_ns) {
            balance.most_ns = rank_ns;
            balance.slowest = shares[first].process;
        }
    }
    balance.mean_ns = balance.ranks ? total_ns / balance.ranks : 0;
    free(shares);
    return balance;
}

static bool surely_rises(const struct trend *trend)
{
    return growth_is_sure(trend_slope(trend), trend_stderr(trend), trend->points);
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
        const struct trend *trend = &digest.trend[EVENT_RSS_KB];
        double slope = trend_slope(trend);
        if (isnan(out->kb_per_event) || slope > out->kb_per_event) {
            out->kb_per_event = slope;
            out->standard_error = trend_stderr(trend);
        }
        double span_s = (double)wrapping_subtract(digest.last.value[EVENT_TIME_MS],
                                                  digest.first.value[EVENT_TIME_MS]) /
                        1000;
        if (process->life.state == STATE_RUNNING && span_s > 0 && surely_rises(trend))
            out->kb_per_s += slope * (double)(digest.last.number - digest.first.number) / span_s;
    }
    return status;
}

/* For a job without events: the rise of rss over the later half of its samples. */
static double sampled_kb_per_s(const struct usage *usage)
{
    struct event *events = alloc_zeroed(usage->count, sizeof *events);
    const struct event **list = alloc_zeroed(usage->count, sizeof(struct event *));
    size_t count = 0;
    for (size_t i = usage->count / 2; i < usage->count; i++) {
        const struct usage_sample *sample = &usage->samples[i];
        events[count] = (struct event){(uint64_t)sample->time_ms,
                                       BIT(EVENT_RSS_KB),
                                       {[EVENT_RSS_KB] = sample->value[USAGE_RSS_KB]}};
        list[count] = &events[count];
        count += sample->value[USAGE_RSS_KB] >= 0;
    }
    struct digest digest = {0};
    if (count > 0)
        digest_compute(&digest, list, count);
    free(list);
    free(events);
    const struct trend *trend = &digest.trend[EVENT_RSS_KB];
    return surely_rises(trend) ? 1000 * trend_slope(trend) : 0;
}

double job_seconds_to_limit(const struct job *job, const struct leak *leak)
{
    const struct cgroup *cgroup = &job->cgroup;
    if (job->info.life.state != STATE_RUNNING || cgroup->limit_kb < 0 || cgroup->used_kb < 0)
        return NAN;
    double kb_per_s = isnan(leak->kb_per_event) ? sampled_kb_per_s(&job->usage) : leak->kb_per_s;
    return kb_per_s > 0 ? (double)max_i64(cgroup->limit_kb - cgroup->used_kb, 0) / kb_per_s : NAN;
}
