/* Samples by the kernel's software clock, of some threads and all that they start. */
#ifndef CLI_OBSERVE_SAMPLER_PERF_H
#define CLI_OBSERVE_SAMPLER_PERF_H

#include "cli/observe/cpu/rings.h"
#include "cli/observe/sampler/collector.h"

/* These return 0 or a negative errno; rings_close is needed either way. The first takes effect at
 * the process's next exec. The second takes in a running tree, and the code that it has mapped. */
int perf_attach(struct rings *rings, const struct cpuset *cpus, pid_t pid, int64_t period_ns);
int perf_attach_tree(struct rings *rings, struct tree *tree, int64_t period_ns,
                     struct collector *collector);

/* For rings_read, with a collector. The order matters: a mapping may be recorded on one CPU and
 * sampled on another. */
void perf_take(void *context, struct ring_record *record);

#endif
