/* Measuring a region, through a daemon that lasts for one comparison. It keeps the many short jobs
 * out of the user's history. Calls return 0, or a negative errno with its cause. */
#ifndef CLI_BENCH_REGION_TIMING_H
#define CLI_BENCH_REGION_TIMING_H

#include "cli/bench/process.h"
#include "cli/bench/scratch.h"
#include "cli/client/api.h"

/* Zero it first. */
struct region_timing {
    struct scratch scratch;
    struct process process; /* its pid is 0 unless the daemon runs */
    struct api api;
};

/* Needs region_timing_stop, even after a failure. */
int region_timing_start(struct region_timing *timing, struct failed_step *failure);
int region_timing_stop(struct region_timing *timing, struct failed_step *failure);

/* Replaces the figures of `reading` with the region's, summed over the threads and processes that
 * ran with this MILLIMON_JOB_KEY and have exited. What the region does not measure becomes NAN. */
int region_timing_read(struct region_timing *timing, const char *key, const char *region,
                       struct reading *reading, struct failed_step *failure);

#endif
