/* What a profile lacks. CPU time that no sample stands for is added under a name of its own, so
 * that shares are of all of it. */
#ifndef CLI_OBSERVE_SAMPLER_GAPS_H
#define CLI_OBSERVE_SAMPLER_GAPS_H

#include "cli/observe/stacks/collector.h"

/* It starts as zeros. The weights are plain counters, which order nothing. */
struct gaps {
    _Atomic uint64_t kernel, unsampled;
    unsigned told;
};

/* The weight that the job's CPU time amounts to. */
struct due {
    uint64_t all;
    uint64_t kernel; /* the part that the method is blind to */
};

/* Call it when the collector has the samples up to the moment of `due`. `charged` is the part of
 * the kernel's that another method has sampled. */
void gaps_fill(struct gaps *gaps, struct collector *collector, struct due due, uint64_t charged);

/* In words; empty if none has mattered yet. `weight` is the whole profile's, and `cut` that of
 * stacks that lack outer callers. */
void gaps_describe(struct gaps *gaps, uint64_t weight, uint64_t cut, int hz, bool by_timer,
                   char *text, size_t size);

#endif
