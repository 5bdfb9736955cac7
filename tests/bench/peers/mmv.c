/* A begin and end pair against an interval of PCP's memory-mapped values, whose file goes in
 * $PCP_TMP_DIR/mmv. Each thread has values of its own, which are looked up beforehand. */
#include <pcp/pmapi.h>
/* It needs the one above. */
#include <pcp/mmv_stats.h>

#include "tests/bench/client/pairs.h"

enum { ROUNDS = 15, VALUES = PAIRS_MAX_THREADS * PAIRS_FEW_REGIONS };

static void *mapping;
static pmAtomValue *values[VALUES];

static void intervals(unsigned count)
{
    pmAtomValue **own = &values[pairs_thread * PAIRS_FEW_REGIONS];
    for (unsigned i = 0; i < count; i++) {
        pmAtomValue *value = own[i % PAIRS_FEW_REGIONS];
        mmv_stats_interval_end(mapping, mmv_stats_interval_start(mapping, value, NULL, NULL));
    }
}

static int define_values(void)
{
    static char names[VALUES][16];
    const pmUnits microseconds = MMV_UNITS(0, 1, 0, 0, PM_TIME_USEC, 0);
    mmv_registry_t *registry = mmv_stats_registry("bench", 1, 0);
    for (int i = 0; registry && i < VALUES; i++) {
        snprintf(names[i], sizeof names[i], "region%d", i);
        if (mmv_stats_add_metric(registry, names[i], i + 1, MMV_TYPE_ELAPSED, MMV_SEM_COUNTER,
                                 microseconds, 0, NULL, NULL) < 0)
            return -1;
    }
    mapping = registry ? mmv_stats_start(registry) : NULL;
    for (int i = 0; mapping && i < VALUES; i++)
        values[i] = mmv_lookup_value_desc(mapping, names[i], NULL);
    return mapping ? 0 : -1;
}

int main(void)
{
    if (!getenv("PCP_TMP_DIR") || define_values() < 0) {
        fputs("bench_mmv: cannot make a file in $PCP_TMP_DIR/mmv\n", stderr);
        return 1;
    }
    pairs_start();
    struct scenario scenarios[] = {
        {"one thread", PAIRS_FEW_REGIONS, .threads = 1},
        {"two threads", PAIRS_FEW_REGIONS, .threads = 2},
    };
    pairs_compare(scenarios, sizeof scenarios / sizeof *scenarios, intervals, ROUNDS);
    for (int i = 0; i < VALUES; i++) {
        if (!values[i] || values[i]->ll <= 0) {
            fprintf(stderr, "bench_mmv: value %d recorded no time\n", i);
            return 1;
        }
    }
    return 0;
}
