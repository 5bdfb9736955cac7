/* Resource use at one moment, of a process or a tree. */
#ifndef PROTO_SENDER_SAMPLE_H
#define PROTO_SENDER_SAMPLE_H

#include <stdbool.h>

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

#endif
