/* Bins on their way to the series. A scan sees every thread up to 25 times a second, and most have
 * done the same all along, so it only notes runs of equal bins. The series, whose memory is never
 * in the cache when there are many, are visited when somebody asks. */
#ifndef MODEL_TIMELINE_QUEUED_BINS_H
#define MODEL_TIMELINE_QUEUED_BINS_H

#include "daemon/model/timeline/series.h"

/* A little more than passes between two commits. */
enum { QUEUE_SPAN_MS = 1024, QUEUE_STRETCHES = 62 };

/* Equal 1 ms bins of one thread. */
struct equal_bins {
    uint32_t count, busy_ns, alive_ns;
};

/* One thread's consecutive bins. */
struct bin_queue {
    int64_t start_ms;
    uint32_t bins, count;
    struct equal_bins
        newest; /* apart from the list, so that a steady thread touches one cache line */
    struct equal_bins earlier[QUEUE_STRETCHES];
};

/* The sum of all threads' bins, as the change at each bin edge. NULL is an empty one. */
struct bin_sum {
    int64_t start_ms;
    size_t bins;
    struct bin steps[QUEUE_SPAN_MS + 1];
};

/* Each is false, and adds nothing, if the bins have no place: take what is there, and add again. */
bool bin_queue_add(struct bin_queue *queue, int64_t start_ms, struct equal_bins equal);
bool bin_sum_add(struct bin_sum **held, int64_t start_ms, struct equal_bins equal);

/* Each empties its source into `bins`. */
struct bin_run bin_queue_take(struct bin_queue *queue, struct bin bins[QUEUE_SPAN_MS]);
struct bin_run bin_sum_take(struct bin_sum **held, struct bin bins[QUEUE_SPAN_MS]);

#endif
