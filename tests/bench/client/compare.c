#include "tests/bench/client/compare.h"

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void keep_best(double *best_ns, workload *work, unsigned count)
{
    struct timespec start;
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    work(count);
    clock_gettime(CLOCK_MONOTONIC, &end);
    double elapsed_ns =
        (double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec);
    if (elapsed_ns / count < *best_ns)
        *best_ns = elapsed_ns / count;
}

struct comparison compare(workload *subject, workload *baseline, unsigned count, unsigned rounds)
{
    struct comparison best = {INFINITY, INFINITY};
    for (unsigned i = 0; i < rounds; i++) {
        keep_best(&best.baseline_ns, baseline, count);
        keep_best(&best.subject_ns, subject, count);
    }
    return best;
}

void compare_keep_best(struct comparison *best, struct comparison pass)
{
    if (best->subject_ns == 0 || pass.subject_ns < best->subject_ns)
        best->subject_ns = pass.subject_ns;
    if (best->baseline_ns == 0 || pass.baseline_ns < best->baseline_ns)
        best->baseline_ns = pass.baseline_ns;
}

void compare_print(const char *name, struct comparison result)
{
    printf("{\"name\":\"%s\",\"ratio\":%.3f,\"subject_ns\":%.2f,\"baseline_ns\":%.2f}\n", name,
           result.subject_ns / result.baseline_ns, result.subject_ns, result.baseline_ns);
    fflush(stdout);
}

void compare_isolate(void)
{
    setenv("MILLIMON_SOCKET", "/dev/null/none", 0);
    unsetenv("MILLIMON_DISABLE");
    unsetenv("MILLIMON_SAMPLING");
}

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

void two_timestamps(unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        timestamp();
        timestamp();
    }
}
