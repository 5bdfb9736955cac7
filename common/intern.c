#include "common/intern.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "common/alloc.h"

enum { FIRST_SLOT_COUNT = 64 }; /* a power of two */

struct intern_entry {
    size_t offset;
    uint32_t size, hash;
};

static uint32_t hash_of(const struct intern *table, const void *key, size_t size)
{
    return (uint32_t)XXH3_64bits_withSeed(key, size, table->seed);
}

/* The slot that holds the key, or the empty one where it belongs. */
static uint32_t *probe(const struct intern *table, const void *key, size_t size, uint32_t hash)
{
    for (uint32_t at = hash;; at++) {
        uint32_t *slot = &table->slots[at & (table->slot_count - 1)];
        if (*slot == 0)
            return slot;
        const struct intern_entry *entry = &table->entries[*slot - 1];
        if (entry->hash == hash && entry->size == size &&
            memcmp(table->keys.data + entry->offset, key, size) == 0)
            return slot;
    }
}

static void double_slots(struct intern *table)
{
    free(table->slots);
    table->slot_count = table->slot_count ? 2 * table->slot_count : FIRST_SLOT_COUNT;
    table->slots = alloc_zeroed(table->slot_count, sizeof *table->slots);
    if (table->count == 0)
        table->seed = (uintptr_t)table->slots;
    uint32_t mask = table->slot_count - 1;
    for (uint32_t number = 0; number < table->count; number++) {
        uint32_t at = table->entries[number].hash & mask;
        while (table->slots[at])
            at = (at + 1) & mask;
        table->slots[at] = number + 1;
    }
}

uint32_t intern_find(const struct intern *table, const void *key, size_t size)
{
    uint32_t held = table->count ? *probe(table, key, size, hash_of(table, key, size)) : 0;
    return held ? held - 1 : INTERN_NONE;
}

uint32_t intern_add(struct intern *table, const void *key, size_t size)
{
    if (table->count >= table->slot_count / 2)
        double_slots(table);
    uint32_t hash = hash_of(table, key, size);
    uint32_t *slot = probe(table, key, size, hash);
    if (*slot == 0) {
        table->entries = alloc_grow(table->entries, table->count, sizeof *table->entries);
        table->entries[table->count] =
            (struct intern_entry){table->keys.size, (uint32_t)size, hash};
        bytes_append(&table->keys, key, size);
        bytes_append(&table->keys, "", 1);
        *slot = ++table->count;
    }
    return *slot - 1;
}

const char *intern_text(const struct intern *table, uint32_t number)
{
    return (const char *)table->keys.data + table->entries[number].offset;
}

void intern_free(struct intern *table)
{
    bytes_free(&table->keys);
    free(table->entries);
    free(table->slots);
    *table = (struct intern){0};
}
