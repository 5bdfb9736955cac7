/* Reads what preloaded libraries post. The caller holds the collector's lock. */
#ifndef CLI_OBSERVE_PRELOADED_LETTERS_H
#define CLI_OBSERVE_PRELOADED_LETTERS_H

#include "cli/observe/preloaded/children.h"
#include "cli/observe/preloaded/heap.h"

/* Between readings, unless the mailbox's bell rings. It holds some 25 samples for each CPU. */
#define LETTERS_WAIT_NS (20 * NS_PER_MS)

struct letters {
    struct mailbox *mailbox; /* programs can write anything there */
    struct collector *collector;
    struct heap heap;
    struct children children;
    uint32_t slot_count;
    uint32_t most_weight; /* of a sample */
    uint64_t tail;
    uint64_t kernel_weight; /* of the samples that fell in the kernel */
    int64_t blocked_ns;     /* since when the tail's letter is waited for, or 0 */
    bool skips;             /* the last slot was never finished */
    bool has_lost;          /* some letter other than a sample may have been */
    int64_t swept_ns;
    size_t stack_bytes; /* the pieces so far of the next capture's copy */
    char stack[CAPTURE_MAX_STACK_BYTES];
};

/* It starts as zeros. */
void letters_open(struct letters *letters, struct mailbox *mailbox, struct collector *collector);

/* Has programs that start from now on sample themselves. */
void letters_ask_for_samples(struct letters *letters, int64_t period_ns, bool only_kernel);

/* `last`: no unfinished letter is waited for, and programs that live on are told to stop. */
void letters_read(struct letters *letters, bool last);

#endif
