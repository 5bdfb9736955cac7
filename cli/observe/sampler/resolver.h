/* Turns a stack of places into the calls of a FRAME_SAMPLE. For one thread. */
#ifndef CLI_OBSERVE_SAMPLER_RESOLVER_H
#define CLI_OBSERVE_SAMPLER_RESOLVER_H

#include "cli/observe/sampler/collector.h"
#include "cli/observe/sampler/symbols.h"
#include "proto/frames/frame.h"

enum { RESOLVER_MAX_BYTES = FRAME_MAX_BYTES - sizeof(struct frame_sample) };

/* It starts as zeros, but for `modules`. */
struct resolver {
    const struct modules *modules;
    struct cached *places; /* each a struct source, as far as it is used */
    struct cached *labels; /* by the address of a function's name */
    size_t cached_bytes, open_count;
    struct symbols *symbols[MODULES_MAX];
    char key[RESOLVER_MAX_BYTES];
};

/* Adds the stack to `named`, with its calls as the key. False if none fits. A stack too
 * deep for a frame loses its outermost calls. */
bool resolver_add(struct resolver *resolver, const struct stack *stack, struct stacks *named);

/* Frees all that it has cached. It can be used again. */
void resolver_clear(struct resolver *resolver);

#endif
