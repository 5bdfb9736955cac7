/* What the runs of a variant say about it, and whether that fails the comparison. No I/O. */
#ifndef CLI_BENCH_VERDICT_H
#define CLI_BENCH_VERDICT_H

#include <stdbool.h>

#include "cli/bench/statistics.h"

#define VERDICT_CONFIDENCE 0.95

enum { RUNS_DEFAULT = 20 };

enum metric { METRIC_WALL, METRIC_CPU, METRIC_MEMORY, METRIC_COUNT };

/* As in options, in JSON, and for people. */
extern const struct metric_name {
    const char *option, *key, *title;
} metric_names[METRIC_COUNT];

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

struct verdict {
    struct estimate {
        struct center center;
        struct ratio ratio;
        bool regressed;
    } metrics[METRIC_COUNT];
    bool regressed;
};

/* `first` is NULL for the first variant itself. The intervals are so wide that all those that the
 * gate judges, in the whole suite, hold together with VERDICT_CONFIDENCE. */
struct verdict verdict_reach(const struct gate *gate, const struct runs *runs,
                             const struct runs *first);

#endif
