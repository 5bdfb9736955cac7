/* Findings about where a job's time goes, if not into its own work. A stall explains any sleeping
 * or spinning. */
#include <stdlib.h>

#include "common/alloc.h"
#include "daemon/model/findings/finding.h"

/* Less is not worth anyone's effort. */
#define LEAST_LOSS_S 1.0
#define IMBALANCE_LEAST_SHARE 0.05
#define WAITING_LEAST_SHARE 0.5
#define KERNEL_LEAST_SHARE 0.5
#define STARVED_LEAST_SHARE 0.3
/* Of the loss, for one line to be named. */
#define SITE_LEAST_SHARE 0.4

static double seconds_of(const struct verdicts *verdicts, enum usage_field field)
{
    return finding_measured(verdicts->overview.peak[field]) / NS_PER_S;
}

/* Helpers sleep all their lives, so the waits that matter are those of the thread that works. */
static struct calltree_selection waits_of_busiest(const struct calltree *tree)
{
    struct calltree_selection busiest = {.kind = WEIGHT_WAIT};
    struct intern owners = {0};
    uint64_t *samples = alloc_zeroed(tree->weight_count, sizeof *samples), most = 0;
    for (size_t i = 0; i < tree->weight_count; i++) {
        const struct calltree_weight *weight = &tree->weights[i];
        if (weight->kind != WEIGHT_CPU || !weight->process)
            continue;
        uint32_t key[] = {weight->process, weight->thread};
        uint64_t *sum = &samples[intern_add(&owners, key, sizeof key)];
        count_add(sum, weight->amount);
        if (*sum > most) {
            most = *sum;
            busiest.process = weight->process;
            busiest.thread = weight->thread;
        }
    }
    intern_free(&owners);
    free(samples);
    return busiest;
}

static void name_site(struct finding *finding, const struct job *job, const struct site *site)
{
    const struct process *owner = finding_owner(job, site->process);
    finding->who = owner ? process_who(owner) : finding->who;
    finding_point(finding, job, site, ", mostly in ");
}

bool judge_waiting(const struct verdicts *verdicts, struct finding *finding)
{
    const struct job *job = verdicts->job;
    double asleep_s = seconds_of(verdicts, USAGE_ASLEEP_NS);
    double wall_s = (double)verdicts->overview.observed_ms / 1000,
           share = fmin(asleep_s / wall_s, 1);
    if (verdicts->stall.since_ms || finding_is_on_gpu(verdicts) ||
        !(asleep_s >= 2 * LEAST_LOSS_S && share >= WAITING_LEAST_SHARE))
        return false;
    *finding = (struct finding){.cost = share,
                                .advice = "Under millimon run --diagnose, the report says where.",
                                .evidence = {{"asleep_s", asleep_s}, {"share", share}}};
    finding_say(finding, "The job is asleep or waits for I/O for %.0f%% of its time", 100 * share);
    struct site site = site_heaviest(&job->calltree, waits_of_busiest(&job->calltree), 0);
    if (site.amount / 1000 < SITE_LEAST_SHARE * asleep_s)
        site = site_heaviest(&job->calltree, (struct calltree_selection){.kind = WEIGHT_WAIT}, 0);
    if (site.amount / 1000 >= SITE_LEAST_SHARE * asleep_s)
        name_site(finding, job, &site);
    if (site.all > 0)
        finding->advice = "Faster code will not help, so shorten the waits or work during them.";
    finding_say(finding, ".");
    return true;
}

bool judge_kernel_time(const struct verdicts *verdicts, struct finding *finding)
{
    const struct job *job = verdicts->job;
    double system_s = seconds_of(verdicts, USAGE_SYSTEM_NS),
           user_s = seconds_of(verdicts, USAGE_USER_NS);
    double share = system_s / (system_s + user_s);
    double wall_s = (double)job_wall_ms(job, verdicts->overview.seen_ms) / 1000;
    /* A job that mostly sleeps loses little to it. */
    double cost = share * fmin((system_s + user_s) / wall_s, 1);
    if (verdicts->stall.since_ms || !(system_s >= LEAST_LOSS_S && share >= KERNEL_LEAST_SHARE &&
                                      cost >= KERNEL_LEAST_SHARE / 4))
        return false;
    *finding = (struct finding){
        .cost = cost,
        .advice =
            "Make fewer and larger system calls, and reuse memory instead of mapping it anew.",
        .evidence = {{"system_s", system_s}, {"user_s", user_s}, {"share", share}}};
    finding_say(finding, "The kernel takes %.0f%% of the CPU time", 100 * share);
    struct site site =
        site_heaviest(&job->calltree, (struct calltree_selection){0}, CALL_IN_KERNEL);
    double samples = site_heaviest(&job->calltree, (struct calltree_selection){0}, 0).all;
    if (site.amount > 0 && site.amount >= SITE_LEAST_SHARE * share * samples)
        name_site(finding, job, &site);
    finding_say(finding, ".");
    return true;
}

bool judge_starving(const struct verdicts *verdicts, struct finding *finding)
{
    double wait_s = seconds_of(verdicts, USAGE_CPU_WAIT_NS);
    double cpu_s = finding_measured(verdicts->overview.cpu_ns) / NS_PER_S,
           share = wait_s / (wait_s + cpu_s);
    double throttled_s = finding_measured(verdicts->job->throttled_ns) / NS_PER_S;
    double wall_s = (double)job_wall_ms(verdicts->job, verdicts->overview.seen_ms) / 1000;
    double cost = share * fmin((wait_s + cpu_s) / wall_s, 1);
    if (verdicts->stall.since_ms || !(wait_s >= 2 * LEAST_LOSS_S && cost >= STARVED_LEAST_SHARE))
        return false;
    bool is_quota = throttled_s >= wait_s / 2;
    *finding = (struct finding){
        .cost = cost,
        .advice = is_quota
                      ? "Run fewer threads, or raise the cgroup's quota of CPU time."
                      : "Run no more threads than it has CPUs, and check their binding and who "
                        "else uses them.",
        .evidence = {{"cpu_wait_s", wait_s},
                     {"cpu_s", cpu_s},
                     {"throttled_s", throttled_s},
                     {"share", share}}};
    finding_say(finding, "Its threads wait for a CPU for %.0f%% of the time that they could run%s.",
                100 * share, is_quota ? ", held back by a quota" : "");
    return true;
}

bool judge_imbalance(const struct verdicts *verdicts, struct finding *finding)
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
    finding_say(finding, "Rank %d is busy for %.2f times the mean of %zu ranks.",
                balance->most.who.rank, most_s / mean_s, balance->count);
    return true;
}
