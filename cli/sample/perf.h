/* Samples by the kernel's software clock, of one process and all that it starts. */
#ifndef CLI_SAMPLE_PERF_H
#define CLI_SAMPLE_PERF_H

#include "cli/run/rings.h"
#include "cli/sample/collector.h"

/* Sampling begins at the process's next exec. Returns 0 or a negative errno; rings_close is needed
 * either way. */
int perf_open(struct rings *rings, pid_t pid, int64_t period_ns);

void perf_read(struct rings *rings, struct collector *collector);

#endif
