/* The document that --json prints and the daemon stores. */
#ifndef CLI_BENCH_RESULT_H
#define CLI_BENCH_RESULT_H

#include "cli/bench/instance.h"

/* The caller deletes it. `label` may be NULL. */
cJSON *result_begin(const struct bench *bench, const char *label);

void result_add(cJSON *result, const struct bench *bench, const struct instance *instance,
                const struct outcome *outcome);

#endif
