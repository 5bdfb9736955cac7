/* What either sampler records of a thread when it interrupts it. */
#ifndef PROTO_SHARED_CAPTURE_H
#define PROTO_SHARED_CAPTURE_H

#include <stdint.h>

enum { CAPTURE_MAX_CALLERS = 127, CAPTURE_STACK_BYTES = 2048 };

struct capture {
    uint64_t ip, sp, fp;
    uint32_t weight;
    uint16_t caller_count, stack_bytes;
    uint64_t callers[CAPTURE_MAX_CALLERS]; /* return addresses along the frame pointers */
    uint8_t stack[CAPTURE_STACK_BYTES];    /* from sp up, for functions that keep no frame */
};

#endif
