/* Bins on their way to the series. A scan sees every thread 25 times a second, and most have done
 * the same all along, so it only notes runs of equal bins. The series, whose memory is never in the
 * cache when there are many, are visited when somebody asks. */
#ifndef MODEL_TIMELINE_QUEUED_BINS_H
#define MODEL_TIMELINE_QUEUED_BINS_H

#include "daemon/model/timeline/series.h"

/* A little more than passes between two commits. */
enum { LEVELS_SPAN_MS = 1024, LEVELS_QUEUED = 62 };

/* Equal 1 ms bins of one thread. */
struct level {
    uint32_t bins, busy_ns, alive_ns;
};

/* One thread's consecutive levels. */
struct level_queue {
    int64_t start_ms;
    uint32_t bins, count;
    struct level newest; /* apart from the list, so that a steady thread touches one cache line */
    struct level earlier[LEVELS_QUEUED];
};

/* The sum of many threads' levels, as the change at each bin edge. */
struct level_sum {
    int64_t start_ms;
    size_t bins;
    struct bin steps[LEVELS_SPAN_MS + 1];
};

/* Each is false, and adds nothing, if the level has no place: take what is there, and add again. */
bool level_queue_add(struct level_queue *queue, int64_t start_ms, struct level level);
bool level_sum_add(struct level_sum *sum, int64_t start_ms, struct level level);

/* Each empties its source into `bins`. */
struct bin_run level_queue_take(struct level_queue *queue, struct bin bins[LEVELS_SPAN_MS]);
struct bin_run level_sum_take(struct level_sum *sum, struct bin bins[LEVELS_SPAN_MS]);

#endif
