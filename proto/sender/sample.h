/* Resource use at one moment, of a process or a tree. */
#ifndef PROTO_SENDER_SAMPLE_H
#define PROTO_SENDER_SAMPLE_H

#include <stdbool.h>
#include <time.h>

#include "proto/frames/frame.h"

struct sample {
    int64_t time_ns;
    uint64_t present; /* bits of enum usage_field */
    int64_t values[USAGE_FIELDS];
};

static inline void sample_set(struct sample *sample, int field, int64_t value)
{
    sample->present |= UINT64_C(1) << field;
    sample->values[field] = value;
}

static inline bool sample_has(const struct sample *sample, int field)
{
    return sample->present >> field & 1U;
}

/* -1 if the clock cannot be read. */
static inline int64_t sample_clock_ns(clockid_t clock)
{
    struct timespec now;
    return clock_gettime(clock, &now) == 0 ? now.tv_sec * NS_PER_S + now.tv_nsec : -1;
}

static inline int64_t sample_now_ns(void)
{
    return sample_clock_ns(CLOCK_MONOTONIC);
}

static inline int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

#endif
