/* A function's distinct inputs, each with its count and first outputs. It takes no lock. */
#ifndef CLIENT_MEMO_TABLE_H
#define CLIENT_MEMO_TABLE_H

#include "client-lib/src/host/common.h"
#include "proto/frames/memo.h"

enum { MEMO_TABLE_MAX_ENTRIES = 16000000 };

struct memo_shape {
    unsigned inputs, outputs;
    uint8_t types[2 * MEMO_MAX_VALUES]; /* enum memo_type, inputs first */
};

struct memo_entry {
    uint64_t calls;
    uint64_t inconsistent_calls : 63;
    uint64_t in_top : 1;
    uint64_t values[]; /* raw bits, inputs first */
};

/* All zero is closed. Entries lie side by side, so that only the pages in use are resident. */
struct memo_table {
    uint32_t *slots; /* 0, or a byte of the hash above an entry's index plus one */
    uint8_t *entries;
    size_t mapped_bytes, entry_bytes;
    uint32_t slot_mask, capacity, count;
    unsigned inputs, values;
    uint64_t calls;
    uint64_t untracked; /* calls with new inputs once the table was full */
};

/* Reserves all the memory that the table will need. Returns 0 or a negative errno. */
int memo_table_open(struct memo_table *table, const struct memo_shape *shape, uint32_t capacity);
void memo_table_close(struct memo_table *table);

/* Both empty the table. The second gives its pages back too. */
void memo_table_clear(struct memo_table *table);
void memo_table_release(struct memo_table *table);

uint64_t memo_table_hash(const struct memo_table *table, const uint64_t *values);

/* The two steps of fetching what memo_table_add will read. Leave time after each. */
void memo_table_prefetch_slot(const struct memo_table *table, uint64_t hash);
void memo_table_prefetch_entry(const struct memo_table *table, uint64_t hash);

/* Counts a call. Returns its entry, or NULL if its inputs are new and the table is full. */
struct memo_entry *memo_table_add(struct memo_table *table, uint64_t hash, const uint64_t *values);

/* The fewest calls with which an entry has `cull_ppb` of the table's. */
uint64_t memo_table_cull_calls(const struct memo_table *table, uint32_t cull_ppb);

static inline uint64_t memo_table_hits(const struct memo_table *table)
{
    return table->calls - table->count - table->untracked;
}

static inline struct memo_entry *memo_table_entry(const struct memo_table *table, uint32_t index)
{
    return (struct memo_entry *)(table->entries + index * table->entry_bytes);
}

/* For a word or two, a call to memcmp costs more than the comparison. */
static inline bool memo_values_equal(const uint64_t *a, const uint64_t *b, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        if (a[i] != b[i])
            return false;
    return true;
}

#endif
