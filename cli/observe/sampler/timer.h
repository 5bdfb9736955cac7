/* This end of the preloaded sampler: getting it into programs, and reading what it posts. */
#ifndef CLI_OBSERVE_SAMPLER_TIMER_H
#define CLI_OBSERVE_SAMPLER_TIMER_H

#include "cli/observe/sampler/collector.h"
#include "common/numbers.h"
#include "proto/shared/mailbox.h"

/* A ring holds some 25 samples of an ordinary stack for each CPU. */
#define TIMER_READ_WAIT_NS (20 * NS_PER_MS)

struct timer {
    struct mailbox *mailbox; /* programs can write anything there */
    uint32_t slot_count;
    uint64_t tail;
    uint32_t most_weight;
    uint64_t overdue;   /* tickets below it were drawn before the previous read */
    bool skips;         /* the last slot was never finished */
    size_t stack_bytes; /* the pieces so far of the next capture's copy */
    char stack[CAPTURE_MAX_STACK_BYTES];
};

/* Sets the environment for children to come. Returns why it failed, or NULL. */
const char *timer_open(struct timer *timer, int64_t period_ns);

/* `last`: no unfinished letter is waited for. */
void timer_read(struct timer *timer, struct collector *collector, bool last);

#endif
