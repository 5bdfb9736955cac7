#include "client-lib/src/session/snapshot.h"

#include "client-lib/src/host/clock.h"
#include "client-lib/src/host/proc.h"
#include "client-lib/src/session/session.h"
#include "common/budget.h"

/* smaps_rollup walks the page tables. */
enum { ROLLUP_FIXED_NS = 50000, ROLLUP_NS_PER_KB = 10 };

/* A share of each process's time adds up where there are a thousand small ones, and a trend needs
 * few points. So after this many, events have a reading once a second at most. */
enum { DENSE_READINGS = 64 };

static struct budget budgets[SNAPSHOT_PURPOSES];
static struct budget event_readings;

void snapshot_init_budgets(int64_t now_ns)
{
    budget_init(&budgets[SNAPSHOT_EVENT], 3, NS_PER_MS, now_ns);
    budget_init(&event_readings, 1000, DENSE_READINGS * NS_PER_S, now_ns);
    budget_init(&budgets[SNAPSHOT_PHASE], 1, 2 * NS_PER_MS, now_ns);
    budget_init(&budgets[SNAPSHOT_USAGE], 1, NS_PER_MS, now_ns);
}

/* Runs `read`, and takes the journal's pages out of `*resident_kb`, which is one of its results. */
static int read_without_journal(int (*read)(int64_t *, int64_t *), int64_t *first_kb,
                                int64_t *second_kb, int64_t *resident_kb)
{
    if (!session_opened())
        return read(first_kb, second_kb);
    journal_measure_begin(&session.journal);
    int error = read(first_kb, second_kb);
    int64_t journal_kb = journal_measure_end_kb(&session.journal);
    if (!error && *resident_kb > journal_kb)
        *resident_kb -= journal_kb;
    return error;
}

int snapshot_memory(int64_t *vmem_kb, int64_t *rss_kb)
{
    return read_without_journal(proc_read_statm, vmem_kb, rss_kb, rss_kb);
}

int snapshot_rollup(millimon_snapshot *snapshot)
{
    return read_without_journal(proc_read_rollup, &snapshot->pss_kb, &snapshot->swap_kb,
                                &snapshot->pss_kb);
}

int snapshot_take(millimon_snapshot *snapshot)
{
    *snapshot = (millimon_snapshot){-1, -1, -1, -1, -1, -1};
    snapshot->cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
    snapshot->wall_ns = clock_now_ns() + clock_unix_offset_ns();
    return snapshot_memory(&snapshot->vmem_kb, &snapshot->rss_kb);
}

void snapshot_complete(millimon_snapshot *snapshot, enum snapshot_purpose purpose,
                       int64_t max_cost_ns)
{
    int64_t predicted_ns = ROLLUP_FIXED_NS + snapshot->rss_kb * ROLLUP_NS_PER_KB;
    int64_t now_ns = snapshot->wall_ns - clock_unix_offset_ns();
    if (snapshot->rss_kb < 0 || predicted_ns > max_cost_ns ||
        !budget_take(&budgets[purpose], predicted_ns, now_ns) ||
        (purpose == SNAPSHOT_EVENT && !budget_take(&event_readings, NS_PER_S, now_ns)))
        return;
    /* By CPU time, or one preemption would use up many seconds of budget. */
    int64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    snapshot_rollup(snapshot);
    int64_t spent_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    budget_settle(&budgets[purpose], spent_ns - predicted_ns);
}
