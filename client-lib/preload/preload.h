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

bool post_is_full(const struct post *post);

/* The next slot, or NULL if the ring is full. Fill in its letter, then call post_commit. */
struct slot *post_reserve(const struct post *post, enum letter_kind kind, uint64_t *ticket);
void post_commit(struct slot *slot, uint64_t ticket);

struct stack_bounds {
    uintptr_t low, high;
};

/* Fills in all but the weight. It reads nothing outside the bounds, or that is not readable. */
void walk_capture(struct capture *capture, const ucontext_t *context, struct stack_bounds bounds);
uint64_t walk_ip(const ucontext_t *context);

/* Posts this process's mappings if `run` may not know the one that holds `ip`. */
void maps_announce(const struct post *post, uint64_t ip);

/* Brings the next announcement forward if a caller lies in no known mapping. */
void maps_check_callers(const struct capture *capture);

/* Makes the next sample announce them. `forked`: no other thread exists to finish its own try. */
void maps_forget(bool forked);

#endif
