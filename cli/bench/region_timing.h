/* Measuring a region, through a daemon that lasts for one comparison. It keeps the many short jobs
 * out of the user's history. Calls return 0, or a negative errno with its cause. */
#ifndef CLI_BENCH_REGION_TIMING_H
#define CLI_BENCH_REGION_TIMING_H

#include "cli/bench/process.h"
#include "cli/bench/scratch.h"
#include "cli/client/api.h"

/* Zero it first. */
struct kernel_daemon {
    char socket[PATHS_SOCKET_BYTES]; /* empty unless it was started */
    struct scratch scratch;
    struct process process;
    struct api api;
};

/* Needs kernel_daemon_stop, even after a failure. */
int kernel_daemon_start(struct kernel_daemon *daemon, struct trouble *trouble);
int kernel_daemon_stop(struct kernel_daemon *daemon, struct trouble *trouble);

/* Replaces the figures of `reading` with the region's, summed over the threads and processes that
 * ran with this MILLIMON_JOB_KEY and have exited. What the region does not measure becomes NAN. */
int kernel_read(struct kernel_daemon *daemon, const char *key, const char *region,
                struct reading *reading, struct trouble *trouble);

#endif
