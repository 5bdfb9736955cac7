#include "daemon/model/findings/verdicts.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/model/findings/evidence/culprit.h"
#include "daemon/model/jobs/model.h"
#include "daemon/model/jobs/nodes.h"
#include "daemon/model/jobs/queries/region_table.h"

#define UNLISTED_LEAST_SHARE 0.05

void job_leak(struct job *job, struct leak *out)
{
    *out = (struct leak){NAN, NAN, 0};
    for (size_t i = 0; i < job->process_count; i++) {
        job_give_way(job);
        struct process *process = job->processes[i];
        struct digest digest;
        if (events_course(&process->events, EVENTS_LEAK_FROM, &digest) < 0 || digest.count == 0 ||
            !(digest.present & BIT(EVENT_RSS_KB)))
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
}

double job_seconds_to_limit(const struct job *job, const struct leak *leak)
{
    const struct cgroup *cgroup = &job->cgroup;
    if (job->info.life.state != STATE_RUNNING || cgroup->limit_kb < 0 || cgroup->used_kb < 0)
        return NAN;
    double kb_per_s = isnan(leak->kb_per_event) ? growth_lately(&job->usage) : leak->kb_per_s;
    return kb_per_s > 0 ? (double)max_i64(cgroup->limit_kb - cgroup->used_kb, 0) / kb_per_s : NAN;
}

/* It goes on after a failure, so that one trip to the store brings what every process lacks. */
static int raise_to_event_peaks(struct job *job, int64_t peak[USAGE_FIELDS])
{
    int status = 0;
    for (size_t i = 0; i < job->process_count; i++) {
        job_give_way(job);
        struct digest digest;
        int result = events_course(&job->processes[i]->events, 0, &digest);
        status = result < 0 ? result : status;
        for (unsigned field = 0; result >= 0 && digest.count > 0 && field < MEMORY_FIELDS; field++)
            if (digest.present & BIT(EVENT_VMEM_KB + field))
                peak[USAGE_VMEM_KB + field] =
                    max_i64(peak[USAGE_VMEM_KB + field], digest.peak[EVENT_VMEM_KB + field]);
    }
    return status;
}

int verdicts_overview(struct job *job, int64_t now_ms, struct overview *out)
{
    if (job->overview) {
        *out = *job->overview;
        out->regions = (struct region_list){0};
        return 0;
    }
    struct leak leak = {0};
    if (job->cgroup.limit_kb >= 0)
        job_leak(job, &leak);
    *out = (struct overview){
        .seen_ms = now_ms,
        .source = job_source(job),
        .cpu_ns = job_cpu_ns(job),
        .busy_ns = job_busy_ns(job),
        .limit_in_s = job_seconds_to_limit(job, &leak),
        .balance = job_balance(job),
    };
    for (size_t i = 0; i < job->process_count; i++) {
        const struct life *life = &job->processes[i]->life;
        if (process_is_root(job->processes[i]))
            out->observed_ms += job_until(job, life, now_ms) - life->start_ms;
    }
    memcpy(out->peak, job->usage.peak, sizeof out->peak);
    return raise_to_event_peaks(job, out->peak);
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

/* Only its parent learns how a process ends, and a pipeline's shell keeps that to itself. */
static const struct process *cut_short(const struct job *job)
{
    if (job->info.life.state == STATE_VANISHED || job->info.life.state == STATE_KILLED)
        return NULL;
    for (size_t i = 0; i < job->process_count; i++) {
        const struct process *process = job->processes[i];
        if (process->life.state != STATE_VANISHED)
            continue;
        const struct stream *stream = process_own_stream(process);
        for (size_t t = 0; stream && t < stream->thread_count; t++)
            if (stream->threads[t].depth > 0)
                return process;
    }
    return NULL;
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
        job_give_way(job);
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

/* Merging regions by name is slow, and of no use to the judges otherwise. */
static bool has_teams(const struct job *job)
{
    for (size_t p = 0; !job->overview && p < job->process_count; p++) {
        const struct process *process = job->processes[p];
        for (size_t s = 0; s < process->stream_count; s++)
            for (size_t i = 0; i < process->streams[s]->region_count; i++)
                if (process->streams[s]->regions[i].totals.amounts[AMOUNT_SERIAL_NS] |
                    process->streams[s]->regions[i].totals.amounts[AMOUNT_BARRIER_NS])
                    return true;
    }
    return job->overview;
}

int verdicts_make(struct verdicts *verdicts, struct job *job, uint64_t fit_from, int64_t now_ms)
{
    struct peers peers = job_uneven_peers(job, now_ms); /* first, since it may refresh the job */
    *verdicts = (struct verdicts){
        .job = job,
        .peers = peers,
        .kill = kill_cause(job),
        .ending = ending_judge(job, now_ms),
        .stall = job_stall(job, now_ms),
        .culprit = job_culprit(job),
        .by_time = growth_by_time(&nodes_largest(job)->usage, USAGE_RSS_KB),
        .of_gpu = growth_by_time(&nodes_largest_on_gpu(job)->usage, USAGE_GPU_MEMORY_KB)};
    const struct process *culprit = verdicts->culprit, *first = first_failure(job);
    bool has_crash = first && life_is_crash(&first->life);
    verdicts->first_failure = culprit && culprit->nested && !has_crash ? culprit : first;
    verdicts->cut_short = has_crash ? NULL : cut_short(job);
    int error = find_grower(verdicts, job, fit_from);
    int later_error = verdicts_overview(job, now_ms, &verdicts->overview);
    verdicts->unlisted_cpu_ns = unlisted_cpu_ns(job, verdicts->overview.cpu_ns);
    if (has_teams(job))
        verdicts->regions = region_table_build(job, NULL);
    return error ? error : later_error;
}

void verdicts_free(struct verdicts *verdicts)
{
    region_list_free(&verdicts->regions);
    free(verdicts->peers.work);
}
