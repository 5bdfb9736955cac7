/* A whole comparison, for people, as JSON, and for the daemon to keep. */
#ifndef CLI_BENCH_RESULT_H
#define CLI_BENCH_RESULT_H

#include "cli/bench/instance.h"

/* An instance's figures go to standard output, and its failed step or regressions to standard
 * error. Returns whether there was either of those. */
bool result_show(const struct bench *bench, int index, bool with_figures);

void result_print_json(const struct bench *bench);

/* Starts a daemon if need be. A failure is told on standard error. */
void result_store(const struct bench *bench);

#endif
