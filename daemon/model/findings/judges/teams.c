/* Findings about threads that wait for the slowest, or for a serial part. */
#include <inttypes.h>
#include <string.h>

#include "common/utf8.h"
#include "daemon/model/findings/finding.h"
#include "proto/frames/companion_regions.h"

#define LEAST_LOSS_NS 2.5e8
#define LEAST_SHARE 0.1
/* Below this, starting and joining a team is most of the wait. */
#define SHORT_CONSTRUCT_NS 2e4

enum { NAME_BYTES = 400 };

static double amount_ns(const struct region *region, enum amount_kind kind)
{
    return (double)region->totals.amounts[kind];
}

static bool is_construct(const struct region *region)
{
    return strncmp(region->name, OPENMP_PREFIX, strlen(OPENMP_PREFIX)) == 0;
}

static double waits_ns(const struct region *region)
{
    return amount_ns(region, AMOUNT_BARRIER_NS);
}

static double unused_ns(const struct region *region)
{
    return amount_ns(region, AMOUNT_UNUSED_NS);
}

struct teams {
    double waits_ns, serial_ns, unused_ns;
    const struct region *most_waits, *most_unused;
};

static struct teams teams_of(const struct region_list *list)
{
    struct teams teams = {0};
    for (size_t i = 0; i < list->count; i++) {
        const struct region *region = &list->rows[i].region;
        teams.waits_ns += waits_ns(region);
        teams.serial_ns += amount_ns(region, AMOUNT_SERIAL_NS);
        teams.unused_ns += unused_ns(region);
        if (waits_ns(region) > (teams.most_waits ? waits_ns(teams.most_waits) : 0))
            teams.most_waits = region;
        if (unused_ns(region) > (teams.most_unused ? unused_ns(teams.most_unused) : 0))
            teams.most_unused = region;
    }
    return teams;
}

/* Of all the time that the job's threads worked, or could have. */
static double share_of(const struct verdicts *verdicts, const struct teams *teams, double lost_ns)
{
    double busy_ns = (double)max_i64(verdicts->overview.busy_ns, 0);
    return lost_ns / (busy_ns + teams->waits_ns + teams->unused_ns);
}

static double usage_ns(const struct verdicts *verdicts, enum usage_field field)
{
    return (double)max_i64(verdicts->overview.peak[field], 0);
}

static int name_bytes(const char *name)
{
    return (int)utf8_cut(name, strnlen(name, NAME_BYTES));
}

static void name_construct(struct finding *finding, const struct job *job, const char *lead,
                           const char *name)
{
    const struct source_place *place = places_find(&job->places, name);
    name += strlen(OPENMP_PREFIX);
    finding_say(finding, "%s the parallel construct in %.*s", lead, name_bytes(name), name);
    if (place)
        finding->at = (struct trail){1, {{place->function, place->file, place->line, 0}}};
}

static bool judge_team_imbalance(const struct verdicts *verdicts, struct finding *finding)
{
    struct teams teams = teams_of(&verdicts->regions);
    /* While one thread waits for a CPU, the rest of its team may wait for it. */
    double others = fmax(teams.unused_ns / teams.serial_ns, 1);
    double sure_ns = teams.waits_ns - others * usage_ns(verdicts, USAGE_CPU_WAIT_NS);
    if (!teams.most_waits || verdicts->stall.since_ms || sure_ns < LEAST_LOSS_NS ||
        share_of(verdicts, &teams, sure_ns) < LEAST_SHARE)
        return false;
    const struct region *worst = teams.most_waits;
    double share = share_of(verdicts, &teams, teams.waits_ns);
    bool is_short = is_construct(worst) && (double)worst->totals.total_ns <
                                               SHORT_CONSTRUCT_NS * (double)worst->totals.count;
    *finding = (struct finding){
        .cost = share,
        .advice = is_short ? "That construct is too short to share; move it to an outer loop."
                           : "Share its work more evenly, as schedule(dynamic) may do for a loop, "
                             "and shorten any part that is single or master.",
        .evidence = {{"lost_thread_s", teams.waits_ns / NS_PER_S},
                     {"construct_lost_thread_s", waits_ns(worst) / NS_PER_S},
                     {"share", share}}};
    finding_say(finding, "Threads lose %.3g thread-seconds (%.0f%%) waiting for the slowest",
                teams.waits_ns / NS_PER_S, 100 * share);
    if (waits_ns(worst) < 0.95 * teams.waits_ns)
        finding_say(finding, ", %.3g of them", waits_ns(worst) / NS_PER_S);
    if (is_construct(worst))
        name_construct(finding, verdicts->job, " at", worst->name);
    else
        finding_say(finding, " at barriers in the region %.*s", name_bytes(worst->name),
                    worst->name);
    finding_say(finding, ".");
    return true;
}

static bool judge_peer_imbalance(const struct verdicts *verdicts, struct finding *finding)
{
    const struct peers *peers = &verdicts->peers;
    if (!peers->process || verdicts->stall.since_ms)
        return false;
    double count = (double)peers->count, mean_ns = peers->most_ns - peers->lost_ns / count;
    double share =
        peers->lost_ns / (peers->lost_ns + (double)max_i64(verdicts->overview.busy_ns, 0));
    *finding = (struct finding){
        .cost = share,
        .advice = "Share the work more evenly, as a queue of smaller pieces may do.",
        .who = process_who(peers->process),
        .evidence = {{"lost_thread_s", peers->lost_ns / NS_PER_S},
                     {"threads", count},
                     {"most_s", peers->most_ns / NS_PER_S},
                     {"mean_s", mean_ns / NS_PER_S},
                     {"ratio", peers->most_ns / mean_ns}}};
    finding_say(finding,
                "Thread %" PRIu32 " is busy for %.2f times the mean of the %zu that run %.*s, so "
                "the others lose %.3g thread-seconds.",
                peers->busiest_tid, peers->most_ns / mean_ns, peers->count, name_bytes(peers->work),
                peers->work, peers->lost_ns / NS_PER_S);
    return true;
}

bool judge_thread_imbalance(const struct verdicts *verdicts, struct finding *finding)
{
    return judge_team_imbalance(verdicts, finding) || judge_peer_imbalance(verdicts, finding);
}

bool judge_serial(const struct verdicts *verdicts, struct finding *finding)
{
    const struct job *job = verdicts->job;
    struct teams teams = teams_of(&verdicts->regions);
    /* More threads would not shorten a sleep or a wait for another rank, and the CPUs are not
     * unused while threads of another kind work. */
    double waiting_ns = usage_ns(verdicts, USAGE_ASLEEP_NS) +
                        fmax(region_time_of_list(&verdicts->regions).mpi_ns, 0);
    double working = 1 - waiting_ns / teams.serial_ns, lost_ns = working * teams.unused_ns;
    for (size_t i = 0; lost_ns > 0 && i < job->process_count; i++)
        lost_ns -= (double)process_cpu_outside_boards_ns(job->processes[i]);
    double share = share_of(verdicts, &teams, lost_ns);
    if (verdicts->stall.since_ms || !(lost_ns >= LEAST_LOSS_NS && share >= LEAST_SHARE))
        return false;
    *finding = (struct finding){
        .cost = share,
        .advice = "Make that part parallel or shorter, or ask for fewer threads; the profile's "
                  "first thread shows its lines.",
        .evidence = {{"lost_thread_s", lost_ns / NS_PER_S},
                     {"serial_s", working * teams.serial_ns / NS_PER_S},
                     {"share", share}}};
    finding_say(finding,
                "Threads lose %.3g thread-seconds (%.0f%%) while one works alone for %.3g s",
                lost_ns / NS_PER_S, 100 * share, working * teams.serial_ns / NS_PER_S);
    bool is_most = unused_ns(teams.most_unused) >= teams.unused_ns / 2;
    if (is_most && is_construct(teams.most_unused))
        name_construct(finding, job, ", mostly before", teams.most_unused->name);
    else if (is_most)
        finding_say(finding, ", mostly after the last parallel construct");
    finding_say(finding, ".");
    return true;
}
