/* Buckets for durations: 16 to a power of two, so a bucket's middle is within 3.2% of all it holds.
 */
#ifndef PROTO_SHARED_HISTOGRAM_H
#define PROTO_SHARED_HISTOGRAM_H

#include <stdint.h>

enum { HISTOGRAM_BUCKETS = 784 };

/* 52 days. Longer durations count as this. */
#define HISTOGRAM_MAX_NS ((UINT64_C(1) << 52) - 1)

static inline unsigned histogram_bucket(uint64_t duration_ns)
{
    uint64_t value = duration_ns < HISTOGRAM_MAX_NS ? duration_ns : HISTOGRAM_MAX_NS;
    unsigned shift = 59U - (unsigned)__builtin_clzll(value | 16U);
    return shift * 16U + (unsigned)(value >> shift);
}

static inline uint64_t histogram_middle_ns(unsigned bucket)
{
    unsigned shift = bucket < 32U ? 0U : bucket / 16U - 1U;
    return ((uint64_t)(bucket - shift * 16U) << shift) + ((UINT64_C(1) << shift) >> 1U);
}

#endif
