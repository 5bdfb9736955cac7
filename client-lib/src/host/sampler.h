/* Chooses the events to record. It takes no lock. */
#ifndef CLIENT_HOST_SAMPLER_H
#define CLIENT_HOST_SAMPLER_H

#include "client-lib/src/host/common.h"

struct sampler {
    uint32_t mode; /* a millimon_sampling */
    uint32_t one_in;
    uint64_t seed;
    _Atomic uint64_t calls;
};

bool sampler_keeps(struct sampler *sampler);

/* Reads "off", "fixed:X" or "random:X". Returns 0, or -EINVAL and changes nothing. */
int sampler_parse(const char *text, uint32_t *mode, uint32_t *one_in);

/* The output function of SplitMix64: the `index`-th number of the sequence that `seed` starts. */
uint64_t sampler_random(uint64_t seed, uint64_t index);

/* Random, and not 0. */
uint64_t sampler_seed(void);

#endif
