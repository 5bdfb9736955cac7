/* Samples by the kernel's software clock, of one process and all that it starts. */
#ifndef CLI_SAMPLE_PERF_H
#define CLI_SAMPLE_PERF_H

#include "cli/sample/collector.h"

struct perf {
    struct perf_ring *rings;
    size_t count;
};

/* Sampling begins at the process's next exec. Returns 0 or a negative errno; perf_close is needed
 * either way, and may be repeated. */
int perf_open(struct perf *perf, pid_t pid, int64_t period_ns);
void perf_close(struct perf *perf);

void perf_read(struct perf *perf, struct collector *collector);

#endif
