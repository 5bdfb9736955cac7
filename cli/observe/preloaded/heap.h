/* The sampled blocks that a tree's processes hold. It turns their letters into weights, which
 * estimate all blocks without bias. The caller holds the collector's lock. */
#ifndef CLI_OBSERVE_PRELOADED_HEAP_H
#define CLI_OBSERVE_PRELOADED_HEAP_H

#include "cli/observe/stacks/collector.h"
#include "proto/shared/mailbox.h"

/* Set the collector, and zero the rest. */
struct heap {
    struct collector *collector;
    struct holder *holders; /* the living, by pid */
    struct holder *ended;   /* a list of those that still have weights to give */
    int64_t held, peak;     /* bytes, of all together */
    uint64_t peaks;         /* how often that has been passed */
    int64_t peak_ns;
    int64_t started_ns; /* when a process last did */
    size_t block_count, site_bytes;
    bool is_full; /* some blocks were left out */
};

void heap_allocate(struct heap *heap, const struct letter *letter, struct trace *trace);
void heap_release(struct heap *heap, const struct letter *letter); /* or a move */

/* An exec frees all. */
void heap_note_start(struct heap *heap, const struct letter *letter);
void heap_note_end(struct heap *heap, pid_t pid, int64_t time_ns);
void heap_forget_all(struct heap *heap, int64_t now_ns);

/* Call it every second. It gives the changes of the peak, and what ended processes have abandoned,
 * once it is clear that the job goes on without them. */
void heap_sweep(struct heap *heap, int64_t now_ns, bool last);

#endif
