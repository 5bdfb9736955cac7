/* Turns a capture into the places of its stack.
 *
 * The frame pointers alone would skip the caller of any function that keeps no frame, as most leaf
 * functions do not. So the innermost frames are undone in the copy of the stack, until one is
 * reached at which the chain of frame pointers starts. */
#ifndef CLI_OBSERVE_SAMPLER_UNWIND_H
#define CLI_OBSERVE_SAMPLER_UNWIND_H

#include "cli/observe/sampler/rules.h"
#include "cli/observe/sampler/spaces.h"
#include "proto/shared/capture.h"

enum { UNWIND_MAX_PLACES = 192 };

struct unwound {
    uint64_t places[UNWIND_MAX_PLACES]; /* innermost first; a caller's lies within its call */
    uint32_t count;                     /* at least 1 */
    struct module *cut_by;              /* whose lack of frame pointers lost the rest, or NULL */
};

/* `space` may be NULL. */
void unwind(struct unwound *out, const struct capture *capture, const struct space *space,
            const struct modules *modules, struct rules *rules);

#endif
