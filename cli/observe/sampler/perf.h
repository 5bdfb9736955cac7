/* Samples by the kernel's software clock, of some threads and all that they start. */
#ifndef CLI_OBSERVE_SAMPLER_PERF_H
#define CLI_OBSERVE_SAMPLER_PERF_H

#include "cli/observe/cpu/rings.h"
#include "cli/observe/sampler/collector.h"

enum perf_start { PERF_FROM_NOW, PERF_FROM_EXEC };

/* These return 0 or a negative errno; rings_close is needed either way. */
int perf_open(struct rings *rings, size_t fd_limit);
int perf_attach(struct rings *rings, pid_t tid, int64_t period_ns, enum perf_start start);

void perf_read(struct rings *rings, struct collector *collector);

#endif
