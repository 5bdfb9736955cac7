/* A whole comparison, as --json prints it and as the daemon keeps it for /benchmarks. */
#ifndef CLI_BENCH_RESULT_H
#define CLI_BENCH_RESULT_H

#include "cli/bench/instance.h"

struct result {
    const struct bench *bench;
    char host[HOST_NAME_MAX + 1];
    int64_t start_ms;
    struct outcome *outcomes; /* one for each instance */
};

/* Returns 0 or a negative errno. */
int result_print(const struct result *result);

/* Starts a daemon if need be. A failure is told on standard error. */
void result_store(const struct result *result);

#endif
