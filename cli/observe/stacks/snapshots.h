/* The stacks of a tree's threads, read from outside. The caller holds the collector's lock. */
#ifndef CLI_OBSERVE_STACKS_SNAPSHOTS_H
#define CLI_OBSERVE_STACKS_SNAPSHOTS_H

#include "cli/observe/stacks/collector.h"
#include "cli/observe/tree/tree.h"
#include "cli/observe/tree/waits.h"

struct snapshots {
    struct collector *collector;
    const struct tree *tree;
    const struct mailbox *mailbox; /* may be NULL */
    int refusal;     /* the errno with which the kernel last kept a thread from this */
    size_t left_out; /* threads that the last capture had no time for */
};

/* Of the blocked threads, which notice nothing. Only for CAPTURE_REQUEST does it pause the running
 * ones too. Returns how many threads it has. */
size_t snapshots_capture(struct snapshots *snapshots, enum capture_reason reason);

/* Charges each blocked thread's stack with so much waiting. */
void snapshots_add_waits(struct snapshots *snapshots, uint64_t wait_ms);

#endif
