/* Estimates from repeated runs. No I/O; docs/bench.md gives the reasons for each choice. */
#ifndef CLI_BENCH_STATISTICS_H
#define CLI_BENCH_STATISTICS_H

#include <stdbool.h>

#include "proto/frames/benchmark.h"

#define STATISTICS_CONFIDENCE 0.95

enum { RUNS_DEFAULT = 20, RUNS_MOST = 10000 };

/* In the order of variant_metric_keys. */
enum metric { METRIC_WALL, METRIC_CPU, METRIC_MEMORY, METRIC_COUNT };

struct center {
    double median, spread, min, max; /* the spread is the median absolute deviation */
};

struct ratio {
    double estimate, low, high;
};

/* Of 1 to RUNS_MOST values. All NAN if any value is. */
struct center statistics_center(const double *values, int count);

/* How many times `base` the values are, pair by pair: the 20% trimmed mean of the logarithms, with
 * an interval that misses the truth with the chance `risk`. One pair gives no interval (NAN), and
 * a value that is not positive gives no estimate either. The values come in steps of `grain`, so
 * pairs that agree exactly still leave some doubt. */
struct ratio statistics_ratio(const double *values, const double *base, int count, double grain,
                              double risk);

/* The size that Student's t exceeds, to either side, with the chance `risk`. */
double statistics_critical_t(double risk, int degrees);

/* Replaces the order of the round before with this round's. An even round is shuffled, and an odd
 * one mirrors it, so that of any two variants each goes first equally often. */
void statistics_order(int *order, int count, int round, unsigned short random[3]);

struct gate {
    double percent;            /* --fail-above, or NAN */
    bool judges[METRIC_COUNT]; /* at least one */
    int comparisons; /* the variants of the whole suite that are not an instance's first */
};

/* For each metric, a value from each round; NAN where it was not measured. */
struct runs {
    double *values[METRIC_COUNT];
    int count;
};

/* What the runs of a variant say about it, and whether that fails the comparison. */
struct verdict {
    double figures[METRIC_COUNT][VARIANT_FIGURES]; /* as in its frame */
    bool regressed_in[METRIC_COUNT], regressed;
};

/* `first` is NULL for the first variant itself. The intervals are so wide that all those that the
 * gate judges, in the whole suite, hold together with STATISTICS_CONFIDENCE. */
struct verdict statistics_verdict(const struct gate *gate, const struct runs *runs,
                                  const struct runs *first);

#endif
