/* The cost of a begin and end pair, against two bare timestamps. */
#include <millimon.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

#include "tests/bench/client/compare.h"

enum { MAX_REGIONS = 1000, PAIRS = 32000, ROUNDS = 300 };

static millimon_region regions[MAX_REGIONS];
static unsigned region_count;

static inline void timestamp(void)
{
#ifdef __x86_64__
    uint64_t tick = __builtin_ia32_rdtsc();
    __asm__ volatile("" : : "r"(tick));
#else
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
#endif
}

static void timestamps(unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        timestamp();
        timestamp();
    }
}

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
    *(struct comparison *)result = compare(pairs, timestamps, PAIRS, ROUNDS);
    return NULL;
}

/* With two threads, it reports the one that fared worse. */
static int run(const char *name, unsigned used_regions, unsigned threads)
{
    region_count = used_regions;
    struct comparison own;
    struct comparison other = {0, 1};
    pthread_t thread;
    if (threads > 1 && pthread_create(&thread, NULL, measure, &other) != 0)
        return 1;
    measure(&own);
    if (threads > 1)
        pthread_join(thread, NULL);
    int other_worse = other.subject_ns / other.baseline_ns > own.subject_ns / own.baseline_ns;
    compare_print(name, other_worse ? other : own);
    return 0;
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
    if (run("region_16", 16, 1) || run("region_1000", 1000, 1) ||
        run("region_16_two_threads", 16, 2) || run("region_1000_two_threads", 1000, 2))
        return 1;
    millimon_stop(); /* sets the same flag as MILLIMON_DISABLE */
    return run("region_disabled", 16, 1);
}
