#include "daemon/model/findings/findings.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/utf8.h"

/* A cause comes before its victims: a kill for memory or time makes others crash, and a crash makes
 * a script fail. */
enum {
    COST_OF_TIME_OUT = 6,
    COST_OF_OOM_KILL = 5,
    COST_OF_CRASH = 4,
    COST_OF_FAILURE = 3,
    COST_OF_NEAR_LIMIT = 2
};

enum { NEAR_LIMIT_S = 3600, NEAR_DEADLINE_S = 300, NAME_BYTES = 200 };

/* Less imbalance is not worth anyone's effort. */
#define IMBALANCE_LEAST_SHARE 0.05

#define SUMMARIZE(finding, ...) snprintf((finding)->summary, sizeof(finding)->summary, __VA_ARGS__)
#define MIB(kb) ((double)(kb) / 1024)

/* The arguments for "%.*s". */
#define NAME_OF(process) name_bytes((process)->name), (process)->name

static int name_bytes(const char *name)
{
    return (int)utf8_cut(name, strnlen(name, NAME_BYTES));
}

static double measured(int64_t value)
{
    return value < 0 ? NAN : (double)value;
}

static bool judge_oom_kill(const struct verdicts *verdicts, struct finding *finding)
{
    const struct cgroup *cgroup = &verdicts->job->cgroup;
    const struct clues *clues = &verdicts->job->clues;
    if (verdicts->kill != KILL_MEMORY && verdicts->ending.cause != CAUSE_MEMORY)
        return false;
    *finding = (struct finding){
        .cost = COST_OF_OOM_KILL,
        .advice = "Ask for more memory, or run fewer processes on a node.",
        .evidence = {
            {"oom_kills", measured(cgroup->oom_kills)},
            {"limit_kb", measured(cgroup->limit_kb)},
            {"used_kb", measured(clues->oom_ms ? clues->used_before_oom_kb : cgroup->used_kb)},
            {"peak_rss_kb", measured(verdicts->overview.peak[USAGE_RSS_KB])}}};
    if (verdicts->kill == KILL_MEMORY)
        SUMMARIZE(finding, "Memory ran out, and the kernel killed %.0f %s in the job's cgroup.",
                  (double)cgroup->oom_kills, cgroup->oom_kills > 1 ? "processes" : "process");
    else
        SUMMARIZE(finding, "%s", verdicts->ending.summary);
    return true;
}

/* How much work is left is not known, so only the last stretch counts as heading for the limit. */
static bool judge_time_limit(const struct verdicts *verdicts, struct finding *finding)
{
    const struct job *job = verdicts->job;
    const struct ending *ending = &verdicts->ending;
    double limit_s = job->request.time_s ? (double)job->request.time_s : NAN;
    bool is_near = job->info.life.state == STATE_RUNNING && ending->cause == CAUSE_NONE &&
                   ending->left_s < fmin(NEAR_DEADLINE_S, limit_s / 10) &&
                   ending->left_s * 1000 > -ENDING_LIMIT_LATE_MS;
    if (!is_near && ending->cause != CAUSE_TIME_LIMIT)
        return false;
    *finding = (struct finding){
        .cost = is_near ? COST_OF_NEAR_LIMIT : COST_OF_TIME_OUT,
        .advice =
            "Ask for more time, or save the job's state before the limit and go on from there.",
        .evidence = {{"limit_s", limit_s}, {"left_s", ending->left_s}}};
    if (!is_near)
        SUMMARIZE(finding, "%s", ending->summary);
    else if (ending->left_s >= 1)
        SUMMARIZE(finding, "The job is within %s of its time limit, unless that was extended.",
                  ending_duration(ending->left_s).text);
    else
        SUMMARIZE(finding, "The job has reached its time limit, unless that was extended.");
    return true;
}

static bool judge_near_limit(const struct verdicts *verdicts, struct finding *finding)
{
    const struct cgroup *cgroup = &verdicts->job->cgroup;
    double left_s = verdicts->overview.limit_in_s;
    if (verdicts->kill == KILL_MEMORY || verdicts->ending.cause != CAUSE_NONE ||
        !(left_s >= 0 && left_s < NEAR_LIMIT_S))
        return false;
    *finding = (struct finding){.cost = COST_OF_NEAR_LIMIT,
                                .advice = "Save the job's state now, or ask for more memory.",
                                .evidence = {{"limit_in_s", left_s},
                                             {"limit_kb", measured(cgroup->limit_kb)},
                                             {"used_kb", measured(cgroup->used_kb)}}};
    SUMMARIZE(finding, "At this rate memory reaches the limit of %.0f MiB in about %.0f s.",
              MIB(cgroup->limit_kb), left_s);
    return true;
}

static bool judge_crash(const struct verdicts *verdicts, struct finding *finding)
{
    const struct process *first = NULL;
    double count = 0;
    for (size_t i = 0; i < verdicts->job->process_count; i++) {
        const struct process *process = verdicts->job->processes[i];
        if (process->folded || !life_is_crash(&process->life))
            continue;
        count++;
        first = first && first->life.end_ms <= process->life.end_ms ? first : process;
    }
    if (!first)
        return false;
    *finding = (struct finding){
        .cost = COST_OF_CRASH,
        .advice = "See what it was doing last, then run it under a debugger or a sanitizer.",
        .who = process_who(first),
        .evidence = {{"signal", first->life.signal}, {"processes", count}}};
    SUMMARIZE(finding, "%.*s was killed by %s.", NAME_OF(first), signal_name(first->life.signal));
    return true;
}

/* A process that fails within a job that succeeds is mostly a test, such as grep's. */
static bool judge_failure(const struct verdicts *verdicts, struct finding *finding)
{
    const struct job *job = verdicts->job;
    int code = job->info.life.exit_code;
    if (job->info.life.state != STATE_FINISHED || code <= 0)
        return false;
    const struct process *first = NULL;
    for (size_t i = 0; i < job->process_count; i++) {
        const struct process *process = job->processes[i];
        if (!process->folded && process->life.exit_code == code &&
            (!first || process->life.end_ms < first->life.end_ms))
            first = process;
    }
    *finding = (struct finding){.cost = COST_OF_FAILURE,
                                .advice = "Read what it wrote to its standard error.",
                                .who = first ? process_who(first) : (struct who){0},
                                .evidence = {{"exit_code", code}}};
    SUMMARIZE(finding, "The job failed with exit code %d.", code);
    return true;
}

static double share_of_peak(const struct verdicts *verdicts, double kb)
{
    return fmin(kb / fmax((double)verdicts->overview.peak[USAGE_RSS_KB], 1), 1);
}

static bool judge_leak_by_event(const struct verdicts *verdicts, struct finding *finding)
{
    const struct growth *growth = &verdicts->by_event;
    if (growth->verdict != GROWTH_STEADY)
        return false;
    *finding = (struct finding){
        .cost = share_of_peak(verdicts, growth->rise_kb),
        .advice = "Look for what each event allocates and keeps, unless a cache is still filling.",
        .who = process_who(verdicts->grower),
        .evidence = {{"kb_per_event", growth->fit.slope},
                     {"stderr_kb", growth->fit.standard_error},
                     {"points", growth->fit.points},
                     {"rise_kb", growth->rise_kb}}};
    SUMMARIZE(finding, "%.*s very likely leaks: its memory rises steadily, by %.1f MiB so far.",
              NAME_OF(verdicts->grower), MIB(growth->rise_kb));
    return true;
}

/* Weak evidence, so events overrule it. */
static bool judge_leak_by_time(const struct verdicts *verdicts, struct finding *finding)
{
    const struct growth *growth = &verdicts->by_time;
    if (verdicts->grower || growth->verdict != GROWTH_STEADY)
        return false;
    *finding = (struct finding){
        .cost = share_of_peak(verdicts, growth->rise_kb),
        .advice = "Loading more data looks the same, so call millimon_event() to measure growth "
                  "per unit of work.",
        .evidence = {{"kb_per_s", growth->fit.slope},
                     {"stderr_kb", growth->fit.standard_error},
                     {"points", growth->fit.points},
                     {"rise_kb", growth->rise_kb}}};
    SUMMARIZE(finding, "The job possibly leaks: its memory rises steadily over time, by %.1f MiB.",
              MIB(growth->rise_kb));
    return true;
}

static bool judge_imbalance(const struct verdicts *verdicts, struct finding *finding)
{
    const struct spread *balance = &verdicts->overview.balance;
    const struct job *job = verdicts->job;
    double most_s = (double)balance->most.total_ns / NS_PER_S,
           mean_s = spread_mean_ns(balance) / NS_PER_S;
    double wall_s = (double)job_wall_ms(job, verdicts->overview.seen_ms) / 1000;
    if (!balance_is_uneven(balance) || most_s - mean_s < IMBALANCE_LEAST_SHARE * wall_s)
        return false;
    *finding = (struct finding){
        .cost = 1 - mean_s / most_s,
        .advice = "Share the work more evenly; the regions tell where the ranks differ.",
        .who = balance->most.who,
        .evidence = {{"ranks", (double)balance->count},
                     {"most_s", most_s},
                     {"mean_s", mean_s},
                     {"ratio", most_s / mean_s}}};
    SUMMARIZE(finding, "Rank %d is busy for %.2f times the mean of %zu ranks.",
              balance->most.who.rank, most_s / mean_s, balance->count);
    return true;
}

static const struct {
    const char *kind;
    bool (*judge)(const struct verdicts *verdicts, struct finding *finding);
} kinds[] = {
    {"out_of_memory", judge_oom_kill}, {"out_of_memory", judge_near_limit},
    {"time_limit", judge_time_limit},  {"crash", judge_crash},
    {"failed", judge_failure},         {"leak", judge_leak_by_event},
    {"leak", judge_leak_by_time},      {"imbalance", judge_imbalance},
};

enum { KINDS = sizeof kinds / sizeof kinds[0] };
_Static_assert((int)KINDS <= (int)FINDINGS_MAX, "each row may give one");

static int compare_costs(const void *left, const void *right)
{
    return COMPARE(((const struct finding *)right)->cost, ((const struct finding *)left)->cost);
}

size_t findings_list(const struct verdicts *verdicts, struct finding out[FINDINGS_MAX])
{
    size_t count = 0;
    for (size_t i = 0; i < KINDS; i++)
        if (kinds[i].judge(verdicts, &out[count]))
            out[count++].kind = kinds[i].kind;
    qsort(out, count, sizeof *out, compare_costs);
    return count;
}
