/* This end of the preloaded sampler: getting it into programs, and reading what it posts. */
#ifndef CLI_OBSERVE_SAMPLER_TIMER_H
#define CLI_OBSERVE_SAMPLER_TIMER_H

#include "cli/observe/sampler/collector.h"
#include "proto/shared/mailbox.h"

#define TIMER_LIBRARY "libmillimon_sampler.so"

struct timer {
    struct mailbox *mailbox; /* programs can write anything there */
    uint32_t slot_count;
    uint64_t tail;
    uint64_t overdue; /* tickets below it were drawn before the previous read */
};

/* Sets the environment for children to come. Returns 0 or a negative errno: -ENOENT if the library
 * is not found, -EINVAL if its path has a space or colon, which LD_PRELOAD cannot hold. */
int timer_open(struct timer *timer, int64_t period_ns);
void timer_close(struct timer *timer);

/* `last`: no unfinished letter is waited for. */
void timer_read(struct timer *timer, struct collector *collector, bool last);

/* Whether any program has loaded the library. */
bool timer_was_loaded(const struct timer *timer);

#endif
