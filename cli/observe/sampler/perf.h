/* Samples by the kernel's software clock, of some threads and all that they start. */
#ifndef CLI_OBSERVE_SAMPLER_PERF_H
#define CLI_OBSERVE_SAMPLER_PERF_H

#include "cli/observe/cpu/rings.h"
#include "cli/observe/stacks/collector.h"

struct perf {
    struct rings rings;
    bool sees_kernel;     /* without privileges, samples that fall in the kernel are dropped */
    int64_t read_wait_ns; /* the longest that the rings should go unread */
};

/* These return 0 or a negative errno. The first only asks whether the kernel allows it. */
int perf_probe(const struct cpuset *cpus);
/* A root that is a child is sampled from its next exec on. Otherwise this takes in the running
 * tree, and the code that it has mapped. rings_close is needed either way. */
int perf_attach(struct perf *perf, struct tree *tree, int64_t period_ns,
                struct collector *collector);

/* For rings_read, with a collector. The order matters: a mapping may be recorded on one CPU and
 * sampled on another. */
void perf_take(void *context, struct ring_record *record);

#endif
