#include "cli/observe/tree/pss.h"

#include <stdlib.h>

#include "common/clock.h"

enum {
    PER_MILLE = 5,
    BURST_NS = 5000000,
    /* Reading smaps_rollup takes about 10 ms for each GB. */
    FIXED_NS = 50000,
    NS_PER_KB = 10,
    DRIFT_SHARE = 100, /* a reading holds until it may be off by one part in this many */
};

void pss_open(struct pss *pss, int64_t now_ns)
{
    *pss = (struct pss){0};
    budget_init(&pss->budget, PER_MILLE, BURST_NS, now_ns);
}

/* How far the process can have moved its pss since the reading. A write to a shared page leaves
 * rss as it is, and shows only as a fault. */
static int64_t drift_kb(const struct member *process)
{
    const struct memory *now = &process->memory, *then = &process->pss_memory;
    int64_t shared_kb = max_i64(then->rss_kb - process->pss_kb, 0);
    return llabs(now->rss_kb - then->rss_kb) +
           min_i64((now->faults - then->faults) * memory_page_kb(), shared_kb);
}

/* What one process maps, copies or lets go of changes the share of those that have it too. */
static void expire(struct pss *pss, struct tree *tree, int64_t now_ns)
{
    int64_t all_kb = 0, all_drift_kb = pss->drift_kb;
    for (struct member *process = tree->processes; process; process = process->hh.next) {
        int64_t own_drift_kb = drift_kb(process);
        if (own_drift_kb * DRIFT_SHARE > process->pss_kb ||
            now_ns - process->pss_ns >= TREE_REREAD_NS)
            process->pss_ns = 0;
        all_kb += process->end_ns ? 0 : process->pss_kb;
        all_drift_kb += member_has_memory(process) ? own_drift_kb : 0;
    }
    if (pss->generation == tree->generation && all_drift_kb * DRIFT_SHARE <= all_kb)
        return;
    pss->generation = tree->generation;
    for (struct member *process = tree->processes; process; process = process->hh.next)
        process->pss_ns = 0;
}

static bool needs_reading(const struct member *process)
{
    return member_has_memory(process) && !process->pss_ns;
}

/* All or none, since a sum over some of the processes would mislead. */
bool pss_update(struct pss *pss, struct tree *tree, int64_t now_ns)
{
    expire(pss, tree, now_ns);
    int64_t cost_ns = 0;
    for (const struct member *process = tree->processes; process; process = process->hh.next)
        if (needs_reading(process))
            cost_ns += FIXED_NS + process->memory.rss_kb * NS_PER_KB;
    if (cost_ns == 0)
        return true;
    if (!budget_take(&pss->budget, cost_ns, now_ns))
        return false;
    int64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    bool keeps_some = false;
    for (struct member *process = tree->processes; process; process = process->hh.next) {
        keeps_some |= process->pss_ns != 0;
        if (needs_reading(process)) {
            pss->drift_kb += drift_kb(process);
            member_read_pss(process, now_ns);
        }
    }
    if (!keeps_some)
        pss->drift_kb = 0;
    budget_settle(&pss->budget, clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns - cost_ns);
    return true;
}
