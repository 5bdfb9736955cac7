#include "client-lib/src/session/snapshot.h"

#include <string.h>

#include "client-lib/src/host/own_memory.h"
#include "client-lib/src/host/proc.h"
#include "client-lib/src/session/definitions.h"
#include "client-lib/src/session/session.h"
#include "common/budget.h"
#include "proto/sender/sample.h"

/* smaps_rollup walks the page tables. */
enum { ROLLUP_FIXED_NS = 50000, ROLLUP_NS_PER_KB = 10 };

/* A share of each process's time adds up where there are a thousand small ones, and a trend needs
 * few points. So after this many, events have a reading once a second at most. */
enum { DENSE_READINGS = 64 };

enum { STEADY_TRIES = 3 };

static struct budget budgets[SNAPSHOT_PURPOSES];
static struct budget event_readings;

void snapshot_init_budgets(int64_t now_ns)
{
    budget_init(&budgets[SNAPSHOT_EVENT], 3, NS_PER_MS, now_ns);
    budget_init(&event_readings, 1000, DENSE_READINGS * NS_PER_S, now_ns);
    budget_init(&budgets[SNAPSHOT_PHASE], 1, 2 * NS_PER_MS, now_ns);
    budget_init(&budgets[SNAPSHOT_USAGE], 1, NS_PER_MS, now_ns);
}

static bool hold_journal(void)
{
    bool is_open = session_opened();
    if (is_open)
        journal_measure_begin(&session.journal);
    return is_open;
}

int snapshot_memory(int64_t *vmem_kb, int64_t *rss_kb)
{
    bool is_held = hold_journal();
    struct footprint before, own = own_memory_read();
    int error, tries = 0;
    do { /* a thread that is preempted in between must not miss what the others added */
        before = own;
        error = proc_read_statm(vmem_kb, rss_kb);
        own = own_memory_read();
    } while (!error && own.rss_kb + own.vmem_kb != before.rss_kb + before.vmem_kb &&
             ++tries < STEADY_TRIES);
    if (is_held)
        journal_measure_end(&session.journal);
    if (error && !tries)
        return error;
    *vmem_kb = footprint_leave_out(*vmem_kb, own.vmem_kb);
    *rss_kb = footprint_leave_out(*rss_kb, own.rss_kb);
    return 0;
}

static int add_rollup(millimon_snapshot *snapshot)
{
    int64_t shmem_kb = INT64_MAX;
    bool is_held = hold_journal();
    int error = proc_read_rollup(&snapshot->pss_kb, &snapshot->swap_kb, &shmem_kb);
    struct footprint own = own_memory_read();
    if (is_held)
        journal_measure_end(&session.journal);
    if (!error)
        snapshot->pss_kb = footprint_leave_out(snapshot->pss_kb, footprint_pss_kb(&own, shmem_kb));
    return error;
}

static int take_cheaply(millimon_snapshot *snapshot)
{
    *snapshot = (millimon_snapshot){-1, -1, -1, -1, -1, -1};
    snapshot->cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
    snapshot->wall_ns = clock_now_ns() + clock_unix_offset_ns();
    return snapshot_memory(&snapshot->vmem_kb, &snapshot->rss_kb);
}

int snapshot_take_whole(millimon_snapshot *snapshot)
{
    int error = take_cheaply(snapshot), rollup_error = add_rollup(snapshot);
    return error ? error : rollup_error;
}

void snapshot_take(millimon_snapshot *snapshot, enum snapshot_purpose purpose, int64_t max_cost_ns)
{
    take_cheaply(snapshot);
    int64_t predicted_ns = ROLLUP_FIXED_NS + snapshot->rss_kb * ROLLUP_NS_PER_KB;
    int64_t now_ns = snapshot->wall_ns - clock_unix_offset_ns();
    if (snapshot->rss_kb < 0 || predicted_ns > max_cost_ns ||
        !budget_take(&budgets[purpose], predicted_ns, now_ns) ||
        (purpose == SNAPSHOT_EVENT && !budget_take(&event_readings, NS_PER_S, now_ns)))
        return;
    /* By CPU time, or one preemption would use up many seconds of budget. */
    int64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    add_rollup(snapshot);
    int64_t spent_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    budget_settle(&budgets[purpose], spent_ns - predicted_ns);
}

void snapshot_record_phase(const char *string, int64_t max_cost_ns)
{
    struct name name;
    name_from_string(&name, string);
    if (!name.length && !LOAD(session.own.in_phase))
        return;
    millimon_snapshot now;
    snapshot_take(&now, SNAPSHOT_PHASE, max_cost_ns);
    struct {
        struct frame_phase fixed;
        char text[FRAME_MAX_TEXT_BYTES];
    } frame;
    size_t size = sizeof frame.fixed + name.length;
    memcpy(frame.text, name.text, name.length);

    /* The clocks are read under the lock, so that they rise with the ordinal. */
    lock_take(&session.lock);
    frame.fixed = (struct frame_phase){
        .header = {.size = (uint32_t)size, .type = FRAME_PHASE},
        .ordinal = ++session.own.last_phase,
        .time_ns = clock_now_ns(),
        .cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID),
        .memory_kb = {now.vmem_kb, now.rss_kb, now.pss_kb, now.swap_kb},
    };
    STORE(session.own.in_phase, name.length > 0);
    if (session.own.last_phase <= DEFINITIONS_MAX_PHASES)
        definitions_append(&frame, size);
    else
        session_record(&frame, FRAME_PHASE, size);
    lock_release(&session.lock);
}

static void put(struct sample *usage, int field, int64_t value)
{
    if (value >= 0)
        sample_set(usage, field, value);
}

static void put_levels(struct sample *usage, int64_t max_cost_ns)
{
    millimon_snapshot now;
    snapshot_take(&now, SNAPSHOT_USAGE, max_cost_ns);
    put(usage, USAGE_VMEM_KB, now.vmem_kb);
    put(usage, USAGE_RSS_KB, now.rss_kb);
    put(usage, USAGE_PSS_KB, now.pss_kb);
    put(usage, USAGE_SWAP_KB, now.swap_kb);
    put(usage, USAGE_LIBRARY_KB, own_memory_read().rss_kb);
    struct stat_line stat;
    if (proc_read_stat(0, &stat) == 0) {
        put(usage, USAGE_THREADS,
            stat.threads - LOAD(session.own.helper_running) - (stat.state == 'Z'));
        usage->present |= sources_read_stat(FROM_STAT, &stat, usage->values);
    }
    usage->present |= proc_read_status(usage->values);
    put(usage, USAGE_PROCESSES, 1);
}

static void put_totals(struct sample *usage)
{
    struct rusage counts;
    if (getrusage(RUSAGE_SELF, &counts) == 0)
        usage->present |= sources_read_rusage(&counts, usage->values);
    usage->present |= proc_read_io(usage->values);
    /* The library's own reads are subtracted, and one in flight can make the rest seem to fall. */
    int64_t *read_bytes = &usage->values[USAGE_RCHAR_BYTES];
    session.own.last_rchar_bytes = *read_bytes = max_i64(*read_bytes, session.own.last_rchar_bytes);
}

void snapshot_record_usage(int64_t max_cost_ns)
{
    struct sample usage = {0};
    put_levels(&usage, max_cost_ns);
    lock_take(&session.own.usage_lock);
    put_totals(&usage);
    usage.time_ns = clock_now_ns();
    struct sample_frame frame;
    if (sample_pack(&usage, FRAME_USAGE, &frame))
        session_record(&frame, FRAME_USAGE, frame.fixed.header.size);
    if (sample_pack(&usage, FRAME_METRICS, &frame))
        session_record(&frame, FRAME_METRICS, frame.fixed.header.size);
    lock_release(&session.own.usage_lock);
}
