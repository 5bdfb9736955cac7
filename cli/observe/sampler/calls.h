/* Lays a stack out as the calls of a FRAME_SAMPLE. */
#ifndef CLI_OBSERVE_SAMPLER_CALLS_H
#define CLI_OBSERVE_SAMPLER_CALLS_H

#include "cli/observe/sampler/symbols.h"
#include "proto/frames/frame.h"

enum { CALLS_MAX_BYTES = FRAME_MAX_BYTES - sizeof(struct frame_sample) };

/* It starts as zeros, and only points to its levels. */
struct calls {
    const struct level *levels[FRAME_MAX_CALLS]; /* innermost first */
    uint32_t depth;
    size_t bare_bytes; /* without labels */
};

/* Adds levels, given outermost first, as the callers of the rest: all, or none if they do not fit.
 */
bool calls_add_callers(struct calls *calls, const struct level *levels, uint32_t count);

/* Returns the size. Labels get only the room that is left, so they never cost a caller. */
size_t calls_write(const struct calls *calls, char out[CALLS_MAX_BYTES]);

#endif
