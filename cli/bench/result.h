/* A whole comparison, for people, as JSON, and for the daemon to keep. */
#ifndef CLI_BENCH_RESULT_H
#define CLI_BENCH_RESULT_H

#include "cli/bench/instance.h"

struct result {
    const struct bench *bench;
    char host[HOST_NAME_MAX + 1];
    int64_t start_ms;
    struct outcome *outcomes; /* one for each instance */
};

/* An instance's figures go to standard output, and its failed step or regressions to standard
 * error. Returns whether there was either of those. */
bool result_show(const struct result *result, int index, bool with_figures);

/* Returns 0 or a negative errno. */
int result_print_json(const struct result *result);

/* Starts a daemon if need be. A failure is told on standard error. */
void result_store(const struct result *result);

#endif
