/* Times begin and end pairs against a baseline, in one thread or two. */
#ifndef BENCH_PAIRS_H
#define BENCH_PAIRS_H

#include <stddef.h>

#include "tests/bench/client/compare.h"

enum { PAIRS_FEW_REGIONS = 16, PAIRS_MANY_REGIONS = 1000, PAIRS_MAX_THREADS = 2 };

struct scenario {
    const char *name;
    unsigned regions, threads;
    struct comparison best;
};

/* Which of a scenario's threads this is, from 0. */
extern _Thread_local unsigned pairs_thread;

/* Starts the library, or exits. */
void pairs_start(void);

/* Prints each scenario's best of many passes, each of which has `rounds` rounds of either side. */
void pairs_compare(struct scenario *scenarios, size_t count, workload *baseline, unsigned rounds);

#endif
