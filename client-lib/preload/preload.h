/* The parts of the preloaded sampler. All of these are async-signal-safe. */
#ifndef CLIENT_LIB_PRELOAD_PRELOAD_H
#define CLIENT_LIB_PRELOAD_PRELOAD_H

#include <stdbool.h>
#include <ucontext.h>

#include "proto/shared/mailbox.h"

/* This process's end of the mailbox. */
struct post {
    struct mailbox *mailbox;
    uint32_t slot_count, process;
};

struct stack_bounds {
    uintptr_t low, high;
};

/* How much of the stack lies within the bounds and is readable. Only that may be copied. */
size_t walk_stack_bytes(const ucontext_t *context, struct stack_bounds bounds);
void walk_copy_stack(void *out, const ucontext_t *context, size_t offset, size_t size);

/* Fills in all but `stack_bytes`. It reads nothing outside the bounds, or that is not readable. */
void walk_capture(struct capture *capture, const ucontext_t *context, struct stack_bounds bounds);
uint64_t walk_ip(const ucontext_t *context);

void post_sample(const struct post *post, const ucontext_t *context, struct stack_bounds bounds,
                 uint32_t weight);

/* Makes the next sample announce the mappings. `forked`: no other thread exists to finish its own
 * try. */
void post_forget_maps(bool forked);

#endif
