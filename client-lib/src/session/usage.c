#include "client-lib/src/session/usage.h"

#include <sys/resource.h>

#include "client-lib/src/api/helper.h"
#include "client-lib/src/host/clock.h"
#include "client-lib/src/host/proc.h"
#include "client-lib/src/session/session.h"
#include "client-lib/src/session/snapshot.h"

/* Keeps times and totals rising when the helper and a stopping thread record at once. */
static pthread_mutex_t order_lock = PTHREAD_MUTEX_INITIALIZER;
static int64_t last_rchar_bytes;

struct usage {
    struct frame_usage fixed;
    int64_t values[USAGE_FIELDS];
    size_t count;
};

static void put(struct usage *usage, unsigned field, int64_t value)
{
    if (value < 0)
        return;
    usage->fixed.present |= UINT64_C(1) << field;
    usage->values[usage->count++] = value;
}

static int64_t timeval_ns(struct timeval time)
{
    return time.tv_sec * NS_PER_S + time.tv_usec * INT64_C(1000);
}

static void put_levels(struct usage *usage, int64_t max_cost_ns)
{
    millimon_snapshot now;
    snapshot_take(&now);
    snapshot_complete(&now, SNAPSHOT_USAGE, max_cost_ns);
    put(usage, USAGE_VMEM_KB, now.vmem_kb);
    put(usage, USAGE_RSS_KB, now.rss_kb);
    put(usage, USAGE_PSS_KB, now.pss_kb);
    put(usage, USAGE_SWAP_KB, now.swap_kb);
    struct proc_stat stat;
    if (proc_read_stat(0, &stat) == 0)
        put(usage, USAGE_THREADS, stat.threads - helper_running() - (stat.state == 'Z'));
    put(usage, USAGE_PROCESSES, 1);
}

static void put_totals(struct usage *usage)
{
    struct rusage times;
    if (getrusage(RUSAGE_SELF, &times) == 0) {
        put(usage, USAGE_USER_NS, timeval_ns(times.ru_utime));
        put(usage, USAGE_SYSTEM_NS, timeval_ns(times.ru_stime));
    }
    struct proc_io io;
    if (proc_read_io(&io) < 0)
        return;
    /* The library's own reads are subtracted, and one in flight can make the rest seem to fall. */
    if (io.rchar_bytes > last_rchar_bytes)
        last_rchar_bytes = io.rchar_bytes;
    put(usage, USAGE_RCHAR_BYTES, last_rchar_bytes);
    put(usage, USAGE_WCHAR_BYTES, io.wchar_bytes);
    put(usage, USAGE_READ_BYTES, io.read_bytes);
    put(usage, USAGE_WRITE_BYTES, io.write_bytes);
}

void usage_record(int64_t max_cost_ns)
{
    struct usage usage = {0};
    put_levels(&usage, max_cost_ns);
    pthread_mutex_lock(&order_lock);
    put_totals(&usage);
    usage.fixed.time_ns = clock_now_ns();
    session_record(&usage, FRAME_USAGE, sizeof usage.fixed + usage.count * sizeof(int64_t));
    pthread_mutex_unlock(&order_lock);
}

void usage_after_fork(void)
{
    pthread_mutex_init(&order_lock, NULL);
    last_rchar_bytes = 0;
}
