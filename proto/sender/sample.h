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

struct sample_frame {
    struct frame_usage fixed;
    int64_t values[USAGE_FIELDS];
};

/* Packs the values that belong in a frame of `type`, FRAME_USAGE or FRAME_METRICS. False if there
 * are none. */
static inline bool sample_pack(const struct sample *sample, enum frame_type type,
                               struct sample_frame *frame)
{
    uint64_t bits = sample->present & (type == FRAME_USAGE ? FRAME_USAGE_BITS : ~FRAME_USAGE_BITS);
    frame->fixed = (struct frame_usage){{sizeof frame->fixed, type, 0}, sample->time_ns, bits};
    for (int64_t *next = frame->values; bits; frame->fixed.header.size += sizeof *next)
        *next++ = sample->values[take_bit(&bits)];
    return frame->fixed.present != 0;
}

#endif
