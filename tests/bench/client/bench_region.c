/* The cost of a begin and end pair, against two bare timestamps. */
#include <millimon.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "tests/bench/client/compare.h"

enum { MAX_REGIONS = 1000, PAIRS = 32000, ROUNDS = 25, PASSES = 40 };

static millimon_region regions[MAX_REGIONS];
static unsigned region_count;

static void pairs(unsigned count)
{
    unsigned used = region_count;
    for (unsigned done = 0; done < count; done += used) {
        for (unsigned i = 0; i < used; i++) {
            millimon_region region = regions[i];
            millimon_begin(region);
            millimon_end(region);
        }
    }
}

static void *measure(void *result)
{
    *(struct comparison *)result = compare(pairs, two_timestamps, PAIRS, ROUNDS);
    return NULL;
}

struct scenario {
    const char *name;
    unsigned regions, threads;
    struct comparison best;
};

/* Of two threads, the one that fared worse counts. */
static void run(struct scenario *scenario)
{
    region_count = scenario->regions;
    struct comparison own;
    struct comparison other = {0, 0};
    pthread_t thread;
    if (scenario->threads > 1 && pthread_create(&thread, NULL, measure, &other) != 0)
        abort();
    measure(&own);
    if (scenario->threads > 1)
        pthread_join(thread, NULL);
    struct comparison pass = other.subject_ns > own.subject_ns ? other : own;
    struct comparison *best = &scenario->best;
    if (best->subject_ns == 0 || pass.subject_ns < best->subject_ns)
        best->subject_ns = pass.subject_ns;
    if (best->baseline_ns == 0 || pass.baseline_ns < best->baseline_ns)
        best->baseline_ns = pass.baseline_ns;
}

/* A virtual machine's core can lose much of its throughput for seconds on end, which slows the
 * subject but not rdtsc. The scenarios take turns, so that each spans the whole run. */
static void run_all(struct scenario *scenarios, size_t count)
{
    for (unsigned pass = 0; pass < PASSES; pass++)
        for (size_t i = 0; i < count; i++)
            run(&scenarios[i]);
    for (size_t i = 0; i < count; i++)
        compare_print(scenarios[i].name, scenarios[i].best);
}

int main(void)
{
    compare_isolate();
    if (millimon_start(NULL) != 0 || millimon_off) {
        fputs("bench_region: the library did not start\n", stderr);
        return 1;
    }
    for (unsigned i = 0; i < MAX_REGIONS; i++) {
        char name[32];
        snprintf(name, sizeof name, "region %u", i);
        regions[i] = millimon_region_define(name, 0);
    }
    struct scenario enabled[] = {
        {"region_16", .regions = 16, .threads = 1},
        {"region_1000", .regions = 1000, .threads = 1},
        {"region_16_two_threads", .regions = 16, .threads = 2},
        {"region_1000_two_threads", .regions = 1000, .threads = 2},
    };
    run_all(enabled, sizeof enabled / sizeof *enabled);
    millimon_stop(); /* sets the same flag as MILLIMON_DISABLE */
    run_all(&(struct scenario){"region_disabled", .regions = 16, .threads = 1}, 1);
    return 0;
}
