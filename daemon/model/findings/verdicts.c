#include "daemon/model/findings/verdicts.h"

#include <signal.h>

#include "daemon/model/findings/measure.h"
#include "daemon/model/jobs/nodes.h"

#define UNEVEN_RATIO 1.05
#define UNLISTED_LEAST_SHARE 0.05

bool verdict_is_uneven(double most, double mean)
{
    return mean > 0 && most / mean >= UNEVEN_RATIO;
}

static enum kill_cause kill_cause(const struct job *job)
{
    if (job->cgroup.oom_kills > 0)
        return KILL_MEMORY;
    if (job->info.life.state != STATE_KILLED || job->info.life.signal != SIGKILL)
        return KILL_NONE;
    return job->cgroup.oom_kills == 0 ? KILL_OUTSIDE : KILL_UNKNOWN;
}

/* A script or make passes on only an exit code, so a death comes before those. A broken pipe is
 * mostly the result of another end. */
static int blame(const struct process *process)
{
    if (process->folded || process->life.state == STATE_RUNNING)
        return 0;
    if (process->life.state == STATE_KILLED)
        return process->life.signal == SIGPIPE ? 0 : 2;
    return process->life.exit_code > 0;
}

static const struct process *first_failure(const struct job *job)
{
    const struct process *first = NULL;
    for (size_t i = 0; i < job->process_count; i++) {
        const struct process *process = job->processes[i];
        int worse = blame(process) - (first ? blame(first) : 0);
        if (worse > 0 || (first && worse == 0 && process->life.end_ms < first->life.end_ms))
            first = process;
    }
    return first;
}

static int64_t unlisted_cpu_ns(const struct job *job, int64_t cpu_ns)
{
    int64_t left_ns = cpu_ns;
    for (size_t i = 0; i < job->process_count && left_ns > 0; i++)
        left_ns -= max_i64(process_cpu_ns(job->processes[i]), 0);
    return left_ns > 0 && (double)left_ns > UNLISTED_LEAST_SHARE * (double)cpu_ns ? left_ns
                                                                                  : UNMEASURED;
}

/* It goes on after a failure, so that one trip to the store brings what every process lacks. */
static int find_grower(struct verdicts *verdicts, struct job *job, uint64_t fit_from)
{
    int status = 0;
    struct growth *worst = &verdicts->by_event;
    for (size_t i = 0; i < job->process_count; i++) {
        struct event_figures figures;
        int error = process_figures(job->processes[i], fit_from, &figures);
        status = error ? error : status;
        struct growth growth = growth_by_event(&figures, fit_from);
        if (growth.verdict > worst->verdict ||
            (verdicts->grower && growth.verdict == worst->verdict &&
             growth.fit.slope > worst->fit.slope)) {
            verdicts->grower = job->processes[i];
            *worst = growth;
            worst->jump = NULL;
        }
    }
    return status;
}

int verdicts_make(struct verdicts *verdicts, struct job *job, uint64_t fit_from, int64_t now_ms)
{
    *verdicts = (struct verdicts){.job = job,
                                  .kill = kill_cause(job),
                                  .first_failure = first_failure(job),
                                  .by_time = growth_by_time(&nodes_largest(job)->usage)};
    int error = find_grower(verdicts, job, fit_from);
    if (error || (error = measure_overview(job, now_ms, &verdicts->overview)))
        return error;
    verdicts->unlisted_cpu_ns = unlisted_cpu_ns(job, verdicts->overview.cpu_ns);
    return 0;
}
