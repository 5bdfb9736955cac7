/* Names a stack of places: its functions, inlined ones included, and lines. For one thread. */
#ifndef CLI_OBSERVE_STACKS_RESOLVER_H
#define CLI_OBSERVE_STACKS_RESOLVER_H

#include "cli/observe/stacks/symbols.h"
#include "proto/frames/diagnosis.h"

enum {
    RESOLVER_MAX_BYTES = FRAME_MAX_BYTES - sizeof(struct frame_stack) -
                         FRAME_MAX_WEIGHTS * sizeof(struct frame_weight)
};

/* It starts as zeros, but for the first two. */
struct resolver {
    const struct modules *modules;
    /* Else the C library and other runtimes get names and no lines. To say where a job waits, those
     * are not worth unpacking their debug files, which takes more than a minute of watching. */
    bool is_for_profile;
    struct cached *places; /* each a struct source, as far as it is used */
    struct cached *labels; /* by the address of a function's name */
    size_t cached_bytes, open_count;
    struct symbols *symbols[MODULES_MAX];
};

struct named_stack {
    uint32_t depth; /* 0 if no call fits */
    bool is_cut;    /* it lacks outer callers: they were not found, or do not fit a frame */
    enum flaw flaw; /* of the innermost place */
    size_t size;
    char calls[RESOLVER_MAX_BYTES]; /* as in a FRAME_STACK */
};

/* `places` has the innermost first. */
void resolver_name(struct resolver *resolver, const uint64_t *places, uint32_t count,
                   struct named_stack *named);

struct named_place {
    const char *function; /* for people; good until the next call */
    char file[FRAME_MAX_TEXT_BYTES];
    uint32_t line;
};

/* Its innermost level. False if its file has no symbol there. */
bool resolver_place(struct resolver *resolver, uint64_t place, struct named_place *named);

/* Call it before each stack. It drops a cache that is too large, or may hold a cut file's zeros. */
void resolver_prepare(struct resolver *resolver);

/* Call it before each batch of stacks. libdw maps the files, so one that has been overwritten would
 * give wrong names. */
void resolver_check_files(struct resolver *resolver);

/* Frees all that it has cached. It can be used again. */
void resolver_clear(struct resolver *resolver);

#endif
