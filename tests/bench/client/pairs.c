#include "tests/bench/client/pairs.h"

#include <millimon.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { PAIRS = 32000, PASSES = 40 };

_Thread_local unsigned pairs_thread;

static millimon_region regions[PAIRS_MANY_REGIONS];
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

struct task {
    workload *baseline;
    unsigned rounds, thread;
    struct comparison result;
};

static void *measure(void *context)
{
    struct task *task = context;
    pairs_thread = task->thread;
    task->result = compare(pairs, task->baseline, PAIRS, task->rounds);
    return NULL;
}

/* Of two threads, the one that fared worse counts. */
static void run(struct scenario *scenario, workload *baseline, unsigned rounds)
{
    region_count = scenario->regions;
    struct task own = {baseline, rounds, .thread = 0};
    struct task other = {baseline, rounds, .thread = 1};
    pthread_t thread;
    bool is_shared = scenario->threads > 1;
    if (is_shared && pthread_create(&thread, NULL, measure, &other) != 0)
        abort();
    measure(&own);
    if (is_shared)
        pthread_join(thread, NULL);
    compare_keep_best(&scenario->best,
                      other.result.subject_ns > own.result.subject_ns ? other.result : own.result);
}

void pairs_start(void)
{
    compare_isolate();
    if (millimon_start(NULL) != 0 || millimon_off) {
        fputs("the library did not start\n", stderr);
        exit(1);
    }
    for (unsigned i = 0; i < PAIRS_MANY_REGIONS; i++) {
        char name[32];
        snprintf(name, sizeof name, "region %u", i);
        regions[i] = millimon_region_define(name, 0);
    }
}

/* A virtual machine's core can lose much of its throughput for seconds on end, which slows the
 * subject but not rdtsc. The scenarios take turns, so that each spans the whole run. */
void pairs_compare(struct scenario *scenarios, size_t count, workload *baseline, unsigned rounds)
{
    for (unsigned pass = 0; pass < PASSES; pass++)
        for (size_t i = 0; i < count; i++)
            run(&scenarios[i], baseline, rounds);
    for (size_t i = 0; i < count; i++)
        compare_print(scenarios[i].name, scenarios[i].best);
}
