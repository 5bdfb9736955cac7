/* What is recorded of a thread so that its stack can be unwound elsewhere, and later. A copy of the
 * stack from `sp` up goes with it, for functions that keep no frame pointer. */
#ifndef PROTO_SHARED_CAPTURE_H
#define PROTO_SHARED_CAPTURE_H

#include <stdint.h>

/* A perf record holds 64 kB in all. */
enum { CAPTURE_MAX_CALLERS = 127, CAPTURE_MAX_STACK_BYTES = 62 * 1024 };

struct capture {
    uint64_t ip, sp, fp, bx; /* 0: not known */
    uint32_t caller_count, stack_bytes;
    uint64_t callers[CAPTURE_MAX_CALLERS]; /* return addresses along the frame pointers */
};

#endif
