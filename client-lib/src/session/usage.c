#include "client-lib/src/session/usage.h"

#include "client-lib/src/host/clock.h"
#include "client-lib/src/host/proc.h"
#include "client-lib/src/session/session.h"
#include "client-lib/src/session/snapshot.h"
#include "proto/sender/sample.h"

/* Keeps times and totals rising when the helper and a stopping thread record at once. */
static pthread_mutex_t order_lock = PTHREAD_MUTEX_INITIALIZER;
static int64_t last_rchar_bytes;

static void put(struct sample *usage, int field, int64_t value)
{
    if (value >= 0)
        sample_set(usage, field, value);
}

static void put_levels(struct sample *usage, int64_t max_cost_ns)
{
    millimon_snapshot now;
    snapshot_take(&now);
    snapshot_complete(&now, SNAPSHOT_USAGE, max_cost_ns);
    put(usage, USAGE_VMEM_KB, now.vmem_kb);
    put(usage, USAGE_RSS_KB, now.rss_kb);
    put(usage, USAGE_PSS_KB, now.pss_kb);
    put(usage, USAGE_SWAP_KB, now.swap_kb);
    struct stat_line stat;
    if (proc_read_stat(0, &stat) == 0) {
        put(usage, USAGE_THREADS,
            stat.threads - LOAD(session.helper_running) - (stat.state == 'Z'));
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
    last_rchar_bytes = max_i64(last_rchar_bytes, usage->values[USAGE_RCHAR_BYTES]);
    usage->values[USAGE_RCHAR_BYTES] = last_rchar_bytes;
}

void usage_record(int64_t max_cost_ns)
{
    struct sample usage = {0};
    put_levels(&usage, max_cost_ns);
    pthread_mutex_lock(&order_lock);
    put_totals(&usage);
    usage.time_ns = clock_now_ns();
    struct sample_frame frame;
    if (sample_pack(&usage, FRAME_USAGE, &frame))
        session_record(&frame, FRAME_USAGE, frame.fixed.header.size);
    if (sample_pack(&usage, FRAME_METRICS, &frame))
        session_record(&frame, FRAME_METRICS, frame.fixed.header.size);
    pthread_mutex_unlock(&order_lock);
}

void usage_after_fork(void)
{
    pthread_mutex_init(&order_lock, NULL);
    last_rchar_bytes = 0;
}
