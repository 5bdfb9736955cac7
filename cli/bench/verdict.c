#include "cli/bench/verdict.h"

#include <math.h>

const struct metric_name metric_names[METRIC_COUNT] = {
    [METRIC_WALL] = {"wall", "wall_s", "wall time"},
    [METRIC_CPU] = {"cpu", "cpu_s", "CPU time"},
    [METRIC_MEMORY] = {"memory", "peak_rss_kb", "peak memory"},
};

/* Linux adds resident pages to its count in batches of 32 or more. */
static const double grains[METRIC_COUNT] = {1e-9, 1e-6, 128};

/* Bonferroni's rule, which holds however the comparisons depend on each other. */
static double risk_of_each(const struct gate *gate)
{
    int intervals = 0;
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        intervals += gate->judges[metric] ? gate->comparisons : 0;
    return (1 - VERDICT_CONFIDENCE) / intervals;
}

struct verdict verdict_reach(const struct gate *gate, const struct runs *runs,
                             const struct runs *first)
{
    struct verdict verdict = {0};
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        struct estimate *estimate = &verdict.metrics[metric];
        estimate->center = statistics_center(runs->values[metric], runs->count);
        estimate->ratio = first ? statistics_ratio(runs->values[metric], first->values[metric],
                                                   runs->count, grains[metric], risk_of_each(gate))
                                : (struct ratio){NAN, NAN, NAN};
        estimate->regressed = gate->judges[metric] && estimate->ratio.low > 1 + gate->percent / 100;
        verdict.regressed = verdict.regressed || estimate->regressed;
    }
    return verdict;
}
