/* What a function's calls add up to: its distinct inputs, simulated caches, the most frequent
 * inputs and disagreeing outputs. It takes no lock. */
#ifndef CLIENT_MEMO_COUNTS_H
#define CLIENT_MEMO_COUNTS_H

#include "client-lib/src/host/names.h"
#include "proto/frames/memo.h"

enum {
    MEMO_MAX_DISTINCT = 16000000,
    MEMO_BATCH_CALLS = 64, /* calls are counted in batches, so that their cache misses overlap */
    MEMO_CACHE_SLOTS = MEMO_CACHE_ENTRIES(0) + MEMO_CACHE_ENTRIES(1) + MEMO_CACHE_ENTRIES(2),
};

struct memo_entry {
    uint64_t calls;
    uint64_t inconsistent_calls : 63;
    uint64_t in_top : 1;
    uint64_t values[]; /* raw bits: the inputs, then their first outputs */
};

/* All zero is closed. Entries lie side by side, so that only the pages in use are resident. */
struct memo_table {
    uint32_t *slots; /* 0, or a byte of the hash above an entry's index plus one */
    uint8_t *entries;
    size_t mapped_bytes, entry_bytes;
    int64_t counted_bytes; /* as the library's own memory */
    uint32_t slot_mask, capacity, count;
    uint64_t calls;
    uint64_t untracked; /* calls with new inputs once the table was full */
};

/* Two outputs of one enum memo_type, as raw bits. */
struct memo_pair {
    uint64_t first, later;
    unsigned type;
};

/* It starts zeroed. */
struct memo_counts {
    struct frame_memo report; /* holds the options, and is counted in and sent as it stands */
    uint8_t report_rest[MEMO_MAX_FRAME_BYTES - sizeof(struct frame_memo)];
    struct name name, signature;
    struct memo_table table;
    struct memo_table part;   /* this period's calls; closed unless there are parts to write */
    int64_t counted_bytes;    /* of this structure, likewise */
    uint64_t recount_entries; /* past this many in both tables, all three are brought up to date */
    unsigned batched;
    uint64_t batch[MEMO_BATCH_CALLS * 2 * MEMO_MAX_VALUES]; /* call after call, with no gaps */
    struct memo_pair differences[MEMO_BATCH_CALLS * MEMO_MAX_VALUES];
    struct memo_entry *top[MEMO_MAX_TOP];
    unsigned top_count;
    uint64_t top_floor; /* no entry of a full `top` has fewer calls */
    /* The caches one after another. A slot holds 31 bits of its inputs' hash, or 0. */
    uint32_t cache_slots[MEMO_CACHE_SLOTS];
};

/* Adds the culling to the report's options, and reserves all the memory that they will need.
 * Returns 0 or a negative errno. */
int memo_counts_open(struct memo_counts *counts, const double *cull_percent, bool with_parts);
void memo_counts_close(struct memo_counts *counts);

/* Counts the batched calls. */
void memo_counts_settle(struct memo_counts *counts);

/* Completes the report but for its header, flags and calls, and returns its size. */
size_t memo_counts_pack(struct memo_counts *counts);

/* The fewest calls with which an entry of the table escapes culling. */
uint64_t memo_counts_least_calls(const struct memo_counts *counts, const struct memo_table *table);

void memo_counts_clear_part(struct memo_counts *counts);
void memo_counts_reset(struct memo_counts *counts);

static inline struct memo_entry *memo_counts_entry(const struct memo_table *table, uint32_t index)
{
    return (struct memo_entry *)(table->entries + index * table->entry_bytes);
}

#endif
