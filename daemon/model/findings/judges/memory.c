/* Findings about memory. */
#include <string.h>

#include "daemon/model/findings/finding.h"

enum { NEAR_LIMIT_S = 3600, LEAK_LEAST_BYTES = 8 << 20, LAST_MOMENTS_MS = 2000 };

/* Of the job's peak, for the heap alone to make a leak; and of a rise in rss, to explain that. */
#define LEAK_LEAST_SHARE 0.05
#define EXPLAINS_SHARE 0.3

/* Of the memory in use, for a line or a process to be named as its holder. */
#define HOLDER_LEAST_SHARE 0.1

#define MIB(kb) ((double)(kb) / 1024)

static const struct process *largest_process(const struct job *job)
{
    const struct process *largest = NULL;
    for (size_t i = 0; i < job->process_count; i++) {
        const struct process *process = job->processes[i];
        if (process->usage.peak[USAGE_RSS_KB] > (largest ? largest->usage.peak[USAGE_RSS_KB] : 0))
            largest = process;
    }
    return largest;
}

/* Goes on with the sentence. A job that fills memory quickly may die before a sample sees it. */
static void name_holder(const struct verdicts *verdicts, struct finding *finding, unsigned kind)
{
    const struct job *job = verdicts->job;
    struct site site = site_heaviest(&job->calltree, (struct calltree_selection){.kind = kind}, 0);
    const struct process *holder = largest_process(job);
    double used_kb =
        fmax((double)job->cgroup.used_kb, (double)verdicts->overview.peak[USAGE_RSS_KB]);
    if (site.amount / 1024 >= HOLDER_LEAST_SHARE * used_kb && site.amount > 0) {
        holder = finding_owner(job, site.process);
        finding_say(finding, "; the most, %.0f MiB, was allocated", MIB(site.amount / 1024));
        if (holder)
            finding_say(finding, " by %s", finding_name(holder).text);
        finding_point(finding, job, &site, " in ");
        finding->evidence[4] = (struct evidence){"site_kb", site.amount / 1024};
    } else if (holder && (double)holder->usage.peak[USAGE_RSS_KB] >= HOLDER_LEAST_SHARE * used_kb) {
        finding_say(finding, "; the largest process was %s, with %.0f MiB",
                    finding_name(holder).text, MIB(holder->usage.peak[USAGE_RSS_KB]));
    } else {
        holder = NULL;
    }
    finding->who = holder ? process_who(holder) : finding->who;
    finding_say(finding, ".");
}

bool judge_oom_kill(const struct verdicts *verdicts, struct finding *finding)
{
    const struct cgroup *cgroup = &verdicts->job->cgroup;
    const struct clues *clues = &verdicts->job->clues;
    if (verdicts->kill != KILL_MEMORY && verdicts->ending.cause != CAUSE_MEMORY)
        return false;
    *finding = (struct finding){
        .cost = COST_OF_OOM_KILL,
        .advice = "Ask for more memory, or run fewer processes on a node.",
        .evidence = {{"oom_kills", finding_measured(cgroup->oom_kills)},
                     {"limit_kb", finding_measured(cgroup->limit_kb)},
                     {"used_kb", finding_measured(clues->oom_ms ? clues->used_before_oom_kb
                                                                : cgroup->used_kb)},
                     {"peak_rss_kb", finding_measured(verdicts->overview.peak[USAGE_RSS_KB])}}};
    if (verdicts->kill == KILL_MEMORY)
        finding_say(finding, "Memory ran out, and the kernel killed %.0f %s in the job's cgroup",
                    (double)cgroup->oom_kills, cgroup->oom_kills > 1 ? "processes" : "process");
    else
        finding_say(finding, "%.*s", (int)strlen(verdicts->ending.summary) - 1,
                    verdicts->ending.summary);
    name_holder(verdicts, finding, CALLTREE_HEAP_PEAK);
    return true;
}

bool judge_near_limit(const struct verdicts *verdicts, struct finding *finding)
{
    const struct cgroup *cgroup = &verdicts->job->cgroup;
    double left_s = verdicts->overview.limit_in_s;
    if (verdicts->kill == KILL_MEMORY || verdicts->ending.cause != CAUSE_NONE ||
        !(left_s >= 0 && left_s < NEAR_LIMIT_S))
        return false;
    *finding = (struct finding){
        .cost = COST_OF_NEAR_LIMIT,
        .advice = "Save the job's state now, or ask for more memory.",
        .evidence = {{"limit_in_s", left_s},
                     {"limit_kb", finding_measured(cgroup->limit_kb)},
                     {"used_kb", finding_measured(cgroup->used_kb)},
                     {"peak_rss_kb", finding_measured(verdicts->overview.peak[USAGE_RSS_KB])}}};
    finding_say(finding, "At this rate memory reaches the limit of %.0f MiB in about %.0f s",
                MIB(cgroup->limit_kb), left_s);
    name_holder(verdicts, finding, CALLTREE_HEAP);
    return true;
}

static double cost_of_leak(const struct verdicts *verdicts, double kb)
{
    return COST_OF_LEAK + fmin(kb / fmax((double)verdicts->overview.peak[USAGE_RSS_KB], 1), 0.99);
}

static struct heap_span span_of(const struct verdicts *verdicts, const struct life *life)
{
    return (struct heap_span){life->start_ms,
                              job_until(verdicts->job, life, verdicts->overview.seen_ms), 0};
}

/* Ends the sentence. A program may free at its end what it has piled up. */
static void explain_rise(const struct verdicts *verdicts, struct finding *finding,
                         const struct life *life, double rise_kb)
{
    struct heap_span span = span_of(verdicts, life);
    if (life->state == STATE_FINISHED)
        span.until_ms -= min_i64(LAST_MOMENTS_MS, (span.until_ms - span.since_ms) / 2);
    struct site site = site_growing(&verdicts->job->calltree, span, false);
    if (site.amount > 0 && site.amount / 1024 >= EXPLAINS_SHARE * rise_kb)
        finding_point(finding, verdicts->job, &site, ", mostly allocated in ");
    finding_say(finding, ".");
}

static bool judge_leak_by_event(const struct verdicts *verdicts, struct finding *finding)
{
    const struct growth *growth = &verdicts->by_event;
    if (growth->verdict != GROWTH_STEADY)
        return false;
    *finding = (struct finding){
        .cost = cost_of_leak(verdicts, growth->rise_kb),
        .advice = "Look for what each event allocates and keeps, unless a cache is still filling.",
        .who = process_who(verdicts->grower),
        .evidence = {{"kb_per_event", growth->fit.slope},
                     {"stderr_kb", growth->fit.standard_error},
                     {"points", growth->fit.points},
                     {"rise_kb", growth->rise_kb}}};
    finding_say(finding, "%s very likely leaks: its memory rises steadily, by %.1f MiB so far",
                finding_name(verdicts->grower).text, MIB(growth->rise_kb));
    explain_rise(verdicts, finding, &verdicts->grower->life, growth->rise_kb);
    return true;
}

/* Of those that ran for half of the job's life, the ended one with the highest peak; or NULL. */
static const struct process *main_stage(const struct job *job, int64_t wall_ms)
{
    const struct process *found = NULL;
    for (size_t i = 0; i < job->process_count; i++) {
        const struct process *process = job->processes[i];
        if (process->life.state != STATE_RUNNING && process->nested &&
            2 * (process->life.end_ms - process->life.start_ms) >= wall_ms &&
            (!found || process->usage.peak[USAGE_RSS_KB] > found->usage.peak[USAGE_RSS_KB]))
            found = process;
    }
    return found;
}

static bool judge_leak_in_span(const struct verdicts *verdicts, struct finding *finding,
                               struct heap_span span)
{
    const struct job *job = verdicts->job;
    double seconds = (double)(span.until_ms - span.since_ms) / 1000;
    struct site site = site_growing(&job->calltree, span, true);
    double rise_kb = site.amount / 1024;
    if (seconds < GROWTH_LEAST_S || site.amount < LEAK_LEAST_BYTES ||
        rise_kb < LEAK_LEAST_SHARE * (double)verdicts->overview.peak[USAGE_RSS_KB])
        return false;
    const struct process *owner = finding_owner(job, site.process);
    *finding = (struct finding){
        .cost = cost_of_leak(verdicts, rise_kb),
        .advice =
            "Free what that line allocates, or let go of what holds it, unless it is still needed.",
        .who = owner ? process_who(owner) : (struct who){0},
        .evidence = {{"rise_kb", rise_kb}, {"kb_per_s", rise_kb / (0.8 * seconds)}}};
    finding_say(finding, "%s likely leaks: memory", owner ? finding_name(owner).text : "The job");
    finding_point(finding, job, &site, " allocated in ");
    finding_say(finding, " keeps growing, by about %.0f MiB after start-up.", MIB(rise_kb));
    return true;
}

/* A free that never arrived would look like a leak. */
static bool judge_leak_by_heap(const struct verdicts *verdicts, struct finding *finding)
{
    const struct job *job = verdicts->job;
    struct heap_span span = span_of(verdicts, &job->info.life);
    if (job->calltree.weight_count == 0 || job->losses.count[LOSS_frames_dropped])
        return false;
    if (judge_leak_in_span(verdicts, finding, span))
        return true;
    const struct process *stage = main_stage(job, span.until_ms - span.since_ms);
    return stage && judge_leak_in_span(verdicts, finding,
                                       (struct heap_span){stage->life.start_ms, stage->life.end_ms,
                                                          (uint32_t)stage->index + 1});
}

/* Whether the heap accounts for the memory and yet did not grow, as when a buffer fills. */
static bool heap_denies(const struct verdicts *verdicts, double rise_kb)
{
    const struct job *job = verdicts->job;
    struct site peak =
        site_heaviest(&job->calltree, (struct calltree_selection){.kind = CALLTREE_HEAP_PEAK}, 0);
    struct site gain = site_growing(&job->calltree, span_of(verdicts, &job->info.life), false);
    return 2 * peak.all / 1024 > (double)verdicts->overview.peak[USAGE_RSS_KB] &&
           gain.all / 1024 < EXPLAINS_SHARE * rise_kb;
}

/* Weak evidence, so events and the heap overrule it. */
static bool judge_leak_by_time(const struct verdicts *verdicts, struct finding *finding)
{
    const struct growth *growth = &verdicts->by_time;
    if (verdicts->grower || growth->verdict != GROWTH_STEADY ||
        heap_denies(verdicts, growth->rise_kb))
        return false;
    *finding = (struct finding){
        .cost = cost_of_leak(verdicts, growth->rise_kb),
        .advice = "Loading more data looks the same, so call millimon_event() to measure growth "
                  "per unit of work; run --diagnose names the line.",
        .evidence = {{"kb_per_s", growth->fit.slope},
                     {"stderr_kb", growth->fit.standard_error},
                     {"points", growth->fit.points},
                     {"rise_kb", growth->rise_kb}}};
    finding_say(finding, "The job possibly leaks: its memory rises steadily over time, by %.1f MiB",
                MIB(growth->rise_kb));
    explain_rise(verdicts, finding, &verdicts->job->info.life, growth->rise_kb);
    if (finding->at.count)
        finding->advice =
            "Free what that line allocates, or let go of what holds it, unless it is still needed.";
    return true;
}

bool judge_leak(const struct verdicts *verdicts, struct finding *finding)
{
    return judge_leak_by_event(verdicts, finding) || judge_leak_by_heap(verdicts, finding) ||
           judge_leak_by_time(verdicts, finding);
}
