#include "client-lib/src/memo/table.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "client-lib/src/host/sampler.h"

#define INDEX_MASK 0xffffffU
static_assert(MEMO_TABLE_MAX_ENTRIES < INDEX_MASK, "an index plus one fits its part of a slot");

int memo_table_open(struct memo_table *table, const struct memo_shape *shape, uint32_t capacity)
{
    size_t slots = 2;
    while (slots < 2 * (size_t)capacity)
        slots *= 2;
    unsigned values = shape->inputs + shape->outputs;
    size_t entry_bytes = sizeof(struct memo_entry) + values * sizeof(uint64_t);
    uint64_t bytes = slots * sizeof(uint32_t) + (uint64_t)capacity * entry_bytes;
    if (bytes != (size_t)bytes)
        return -ENOMEM;
    uint32_t *memory = mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return -errno;
    *table = (struct memo_table){
        .slots = memory,
        .entries = (uint8_t *)(memory + slots),
        .mapped_bytes = (size_t)bytes,
        .entry_bytes = entry_bytes,
        .slot_mask = (uint32_t)(slots - 1),
        .capacity = capacity,
        .inputs = shape->inputs,
        .values = values,
    };
    return 0;
}

void memo_table_close(struct memo_table *table)
{
    if (table->slots)
        munmap(table->slots, table->mapped_bytes);
    *table = (struct memo_table){0};
}

static void reset_counts(struct memo_table *table)
{
    table->count = 0;
    table->calls = 0;
    table->untracked = 0;
}

void memo_table_clear(struct memo_table *table)
{
    if (table->slots)
        memset(table->slots, 0, ((size_t)table->slot_mask + 1) * sizeof *table->slots);
    reset_counts(table);
}

void memo_table_release(struct memo_table *table)
{
    if (table->slots && madvise(table->slots, table->mapped_bytes, MADV_DONTNEED) == 0)
        reset_counts(table);
    else
        memo_table_clear(table);
}

uint64_t memo_table_hash(const struct memo_table *table, const uint64_t *values)
{
    uint64_t hash = 0;
    for (unsigned i = 0; i < table->inputs; i++)
        hash = sampler_random(hash ^ values[i], 0);
    return hash;
}

static uint32_t tag_of(uint64_t hash)
{
    return (uint32_t)(hash >> 32U) << 24U;
}

/* The entry that `slot` names, unless the tag rules it out. */
static struct memo_entry *candidate(const struct memo_table *table, uint32_t slot, uint64_t hash)
{
    if ((slot & ~INDEX_MASK) != tag_of(hash))
        return NULL;
    return memo_table_entry(table, (slot & INDEX_MASK) - 1);
}

void memo_table_prefetch_slot(const struct memo_table *table, uint64_t hash)
{
    __builtin_prefetch(&table->slots[hash & table->slot_mask]);
}

void memo_table_prefetch_entry(const struct memo_table *table, uint64_t hash)
{
    uint32_t slot = table->slots[hash & table->slot_mask];
    if (slot)
        __builtin_prefetch(memo_table_entry(table, (slot & INDEX_MASK) - 1));
}

struct memo_entry *memo_table_add(struct memo_table *table, uint64_t hash, const uint64_t *values)
{
    table->calls++;
    uint32_t at = (uint32_t)hash & table->slot_mask;
    for (; table->slots[at]; at = (at + 1) & table->slot_mask) {
        struct memo_entry *entry = candidate(table, table->slots[at], hash);
        if (entry && memo_values_equal(entry->values, values, table->inputs)) {
            entry->calls++;
            return entry;
        }
    }
    if (table->count == table->capacity) {
        table->untracked++;
        return NULL;
    }
    struct memo_entry *entry = memo_table_entry(table, table->count++);
    *entry = (struct memo_entry){.calls = 1};
    memcpy(entry->values, values, table->values * sizeof *values);
    table->slots[at] = tag_of(hash) | table->count;
    return entry;
}

/* Rounded up, and in two parts so that no product overflows. */
uint64_t memo_table_cull_calls(const struct memo_table *table, uint32_t cull_ppb)
{
    return table->calls / MEMO_CULL_WHOLE * cull_ppb +
           (table->calls % MEMO_CULL_WHOLE * cull_ppb + MEMO_CULL_WHOLE - 1) / MEMO_CULL_WHOLE;
}
