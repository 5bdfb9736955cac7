#include "client-lib/src/host/sampler.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "client-lib/include/millimon.h"
#include "client-lib/src/host/clock.h"

uint64_t sampler_random(uint64_t seed, uint64_t index)
{
    uint64_t value = seed + (index + 1) * UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ value >> 30U) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27U) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31U;
}

uint64_t sampler_seed(void)
{
    uint64_t seed;
    if (getrandom(&seed, sizeof seed, GRND_NONBLOCK) != sizeof seed)
        seed = sampler_random((uint64_t)clock_read_ns(CLOCK_REALTIME) ^ (uintptr_t)&seed,
                              (uint64_t)getpid());
    return seed ? seed : 1;
}

bool sampler_keeps(struct sampler *sampler)
{
    if (sampler->mode == MILLIMON_SAMPLING_OFF || sampler->one_in <= 1)
        return true;
    uint64_t draw = atomic_fetch_add_explicit(&sampler->calls, 1, memory_order_relaxed);
    if (sampler->mode == MILLIMON_SAMPLING_RANDOM)
        draw = sampler_random(sampler->seed, draw);
    return draw % sampler->one_in == 0;
}

int sampler_parse(const char *text, uint32_t *mode, uint32_t *one_in)
{
    if (strcmp(text, "off") == 0) {
        *mode = MILLIMON_SAMPLING_OFF;
        return 0;
    }
    bool fixed = strncmp(text, "fixed:", strlen("fixed:")) == 0;
    if (!fixed && strncmp(text, "random:", strlen("random:")) != 0)
        return -EINVAL;
    char *end;
    long long count = strtoll(strchr(text, ':') + 1, &end, 10);
    if (*end || count < 1 || count > UINT32_MAX)
        return -EINVAL;
    *mode = fixed ? MILLIMON_SAMPLING_FIXED : MILLIMON_SAMPLING_RANDOM;
    *one_in = (uint32_t)count;
    return 0;
}
