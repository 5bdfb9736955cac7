/* One comparison, from its first instance to its stored result. */
#ifndef CLI_BENCH_SESSION_H
#define CLI_BENCH_SESSION_H

#include "cli/bench/instance.h"

struct delivery {
    const char *label; /* may be NULL */
    bool json, store;
};

/* Returns the exit status. After an interrupt it cleans up and dies of the signal. */
int session_run(struct bench *bench, const struct delivery *delivery);

#endif
