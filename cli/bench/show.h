/* An instance's outcome, for people. */
#ifndef CLI_BENCH_SHOW_H
#define CLI_BENCH_SHOW_H

#include "cli/bench/instance.h"

/* The figures, on standard output. */
void show_outcome(const struct bench *bench, const struct instance *instance,
                  const struct outcome *outcome);

/* A failed step or the regressions, on standard error. Returns whether there was either. */
bool show_problems(const struct bench *bench, const struct instance *instance,
                   const struct outcome *outcome);

#endif
