/* Turns a capture into the places of its stack.
 *
 * The frame pointers alone would skip the caller of any function that keeps no frame, as most leaf
 * functions do not. So the innermost frames are undone in the copy of the stack, until one is
 * reached at which the chain of frame pointers starts. */
#ifndef CLI_OBSERVE_SAMPLER_UNWIND_H
#define CLI_OBSERVE_SAMPLER_UNWIND_H

#include "cli/observe/sampler/spaces.h"
#include "proto/shared/capture.h"

enum { UNWIND_MAX_PLACES = 192, UNWIND_CACHE_BITS = 14 };

/* How to get from a place in a function to its caller, by the file's call-frame information. */
struct rule {
    enum {
        RULE_FRAMED,    /* by the frame pointer; also assumed where nothing is known */
        RULE_FRAMELESS, /* by the stack pointer */
        RULE_OUTERMOST,
    } kind;
    /* Of RULE_FRAMELESS. The caller's stack pointer is this one plus `frame_bytes`. */
    int32_t frame_bytes;
    int32_t saved_fp_offset; /* from the caller's stack pointer; 0: the register is untouched */
};

/* It starts as zeros. */
struct unwind_cache {
    struct {
        uint64_t place;
        struct rule rule;
    } slots[1U << UNWIND_CACHE_BITS];
};

struct unwound {
    uint64_t places[UNWIND_MAX_PLACES]; /* innermost first; a caller's lies within its call */
    uint32_t count;                     /* at least 1 */
    struct module *cut_by;              /* whose lack of frame pointers lost the rest, or NULL */
};

/* `space` may be NULL. */
void unwind(struct unwound *out, const struct capture *capture, const struct space *space,
            const struct modules *modules, struct unwind_cache *cache);

#endif
