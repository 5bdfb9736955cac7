/* What a function's calls add up to: repeats, simulated caches, the most frequent inputs and
 * disagreeing outputs. It takes no lock. */
#ifndef CLIENT_MEMO_COUNTS_H
#define CLIENT_MEMO_COUNTS_H

#include "client-lib/src/memo/float.h"
#include "client-lib/src/memo/table.h"

enum {
    MEMO_BATCH_CALLS = 64,
    MEMO_CACHE_SLOTS = MEMO_CACHE_ENTRIES(0) + MEMO_CACHE_ENTRIES(1) + MEMO_CACHE_ENTRIES(2),
};

/* Calls are counted in batches, so that their cache misses overlap. */
struct memo_batch {
    unsigned count;
    uint64_t hashes[MEMO_BATCH_CALLS];
    uint64_t values[MEMO_BATCH_CALLS * 2 * MEMO_MAX_VALUES]; /* call after call, with no gaps */
};

/* Starts zeroed, with its table opened. */
struct memo_tally {
    struct memo_table table;
    uint64_t cache_hits[MEMO_CACHES];
    uint64_t inconsistent_calls, inconsistent_inputs;
    struct memo_error error;
    struct memo_entry *top[MEMO_MAX_TOP];
    unsigned top_count;
    uint64_t top_floor; /* no entry of a full `top` has fewer calls */
    /* The caches one after another. A slot holds 31 bits of its inputs' hash, or 0. */
    uint32_t cache_slots[MEMO_CACHE_SLOTS];
};

/* Counts the batch's calls, and fills in its hashes. */
void memo_tally_add(struct memo_tally *tally, const struct memo_shape *shape,
                    struct memo_batch *batch);

/* Orders `top` by falling count, and then by first appearance. */
void memo_tally_sort_top(struct memo_tally *tally);

void memo_tally_reset(struct memo_tally *tally);

#endif
