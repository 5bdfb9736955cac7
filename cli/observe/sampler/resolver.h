/* Turns a stack of places into the calls of a FRAME_SAMPLE. For one thread. */
#ifndef CLI_OBSERVE_SAMPLER_RESOLVER_H
#define CLI_OBSERVE_SAMPLER_RESOLVER_H

#include "cli/observe/sampler/calls.h"
#include "cli/observe/sampler/labels.h"
#include "cli/observe/sampler/stacks.h"

/* It starts as zeros, but for `modules`. */
struct resolver {
    const struct modules *modules;
    struct known_place *places;
    size_t place_bytes;
    struct labels labels;
    size_t open_count;
    struct symbols *symbols[MODULES_MAX];
    bool tried[MODULES_MAX];
    char key[CALLS_MAX_BYTES];
};

/* Adds the stack to `named`, with its calls as the key. False if there is no memory. A stack too
 * deep for a frame loses its outermost calls. */
bool resolver_add(struct resolver *resolver, const struct stack *stack, struct stacks *named);

/* Frees all that it has cached. It can be used again. */
void resolver_clear(struct resolver *resolver);

#endif
