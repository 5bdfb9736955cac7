#include "client-lib/src/memo/counts.h"

#include <string.h>

/* Outputs that differed, waiting for their errors to be measured. */
struct differences {
    unsigned count;
    struct memo_pair pairs[MEMO_BATCH_CALLS];
};

static uint32_t *cache_slot(struct memo_tally *tally, unsigned cache, uint64_t hash)
{
    static const uint32_t starts[MEMO_CACHES] = {0, MEMO_CACHE_ENTRIES(0),
                                                 MEMO_CACHE_ENTRIES(0) + MEMO_CACHE_ENTRIES(1)};
    return &tally->cache_slots[starts[cache] + (hash >> (64 - MEMO_CACHE_BITS(cache)))];
}

static void simulate_caches(struct memo_tally *tally, uint64_t hash)
{
    uint32_t tag = (uint32_t)hash | 1U;
    for (unsigned cache = 0; cache < MEMO_CACHES; cache++) {
        uint32_t *slot = cache_slot(tally, cache, hash);
        tally->cache_hits[cache] += *slot == tag;
        *slot = tag;
    }
}

/* Counts rise by one at a time, so an entry enters just as it overtakes, and `top` is exact. */
static void offer_to_top(struct memo_tally *tally, struct memo_entry *entry)
{
    if (tally->top_count < MEMO_MAX_TOP) {
        tally->top[tally->top_count++] = entry;
        entry->in_top = 1;
        return;
    }
    struct memo_entry **least = &tally->top[0];
    for (unsigned i = 1; i < MEMO_MAX_TOP; i++)
        if (tally->top[i]->calls <= (*least)->calls)
            least = &tally->top[i];
    tally->top_floor = (*least)->calls;
    if (entry->calls > tally->top_floor) {
        (*least)->in_top = 0;
        entry->in_top = 1;
        *least = entry;
    }
}

static void note_inconsistency(struct memo_tally *tally, const struct memo_shape *shape,
                               struct memo_entry *entry, const uint64_t *values,
                               struct differences *differences)
{
    tally->inconsistent_calls++;
    tally->inconsistent_inputs += entry->inconsistent_calls++ == 0;
    for (unsigned i = shape->inputs; i < shape->inputs + shape->outputs; i++) {
        if (entry->values[i] == values[i])
            continue;
        if (differences->count == MEMO_BATCH_CALLS) {
            memo_float_widen(&tally->error, differences->pairs, differences->count);
            differences->count = 0;
        }
        differences->pairs[differences->count++] =
            (struct memo_pair){entry->values[i], values[i], shape->types[i]};
    }
}

static void hash_and_prefetch(struct memo_tally *tally, struct memo_batch *batch)
{
    const struct memo_table *table = &tally->table;
    for (unsigned i = 0; i < batch->count; i++) {
        batch->hashes[i] = memo_table_hash(table, &batch->values[i * table->values]);
        memo_table_prefetch_slot(table, batch->hashes[i]);
        __builtin_prefetch(cache_slot(tally, MEMO_CACHES - 1, batch->hashes[i]));
    }
    for (unsigned i = 0; i < batch->count; i++) {
        memo_table_prefetch_entry(table, batch->hashes[i]);
        simulate_caches(tally, batch->hashes[i]);
    }
}

void memo_tally_add(struct memo_tally *tally, const struct memo_shape *shape,
                    struct memo_batch *batch)
{
    hash_and_prefetch(tally, batch);
    struct differences differences;
    differences.count = 0;
    for (unsigned i = 0; i < batch->count; i++) {
        const uint64_t *values = &batch->values[i * tally->table.values];
        struct memo_entry *entry = memo_table_add(&tally->table, batch->hashes[i], values);
        if (!entry)
            continue;
        if (!entry->in_top && entry->calls > tally->top_floor)
            offer_to_top(tally, entry);
        if (!memo_values_equal(entry->values + shape->inputs, values + shape->inputs,
                               shape->outputs))
            note_inconsistency(tally, shape, entry, values, &differences);
    }
    memo_float_widen(&tally->error, differences.pairs, differences.count);
}

static bool precedes(const struct memo_entry *a, const struct memo_entry *b)
{
    return a->calls != b->calls ? a->calls > b->calls : a < b;
}

/* By insertion, because qsort may allocate. */
void memo_tally_sort_top(struct memo_tally *tally)
{
    for (unsigned i = 1; i < tally->top_count; i++) {
        struct memo_entry *entry = tally->top[i];
        unsigned at = i;
        for (; at > 0 && precedes(entry, tally->top[at - 1]); at--)
            tally->top[at] = tally->top[at - 1];
        tally->top[at] = entry;
    }
}

void memo_tally_reset(struct memo_tally *tally)
{
    struct memo_table table = tally->table;
    memo_table_release(&table);
    memset(tally, 0, sizeof *tally);
    tally->table = table;
}
