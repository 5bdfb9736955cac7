#include "proto/llvm/index.h"

#include <errno.h>
#include <stdlib.h>

enum { LEAST_CAPACITY = 16 };

void profile_index_add(struct profile_index *index, struct profile_slot entry)
{
    size_t mask = index->capacity - 1, at = entry.hash & mask;
    while (index->slots[at].node)
        at = (at + 1) & mask;
    index->slots[at] = entry;
    index->count++;
}

int profile_index_reserve(struct profile_index *index, size_t more)
{
    struct profile_index larger = {.capacity = index->capacity ? index->capacity : LEAST_CAPACITY};
    while (index->count + more > larger.capacity / 4 * 3)
        larger.capacity *= 2;
    if (larger.capacity == index->capacity)
        return 0;
    larger.slots = calloc(larger.capacity, sizeof *larger.slots);
    if (!larger.slots)
        return -ENOMEM;
    for (size_t i = 0; i < index->capacity; i++)
        if (index->slots[i].node)
            profile_index_add(&larger, index->slots[i]);
    free(index->slots);
    *index = larger;
    return 0;
}

void *profile_index_next(const struct profile_index *index, uint64_t hash, const void *owner,
                         size_t *probes)
{
    while (*probes < index->capacity) {
        const struct profile_slot *slot =
            &index->slots[(hash + (*probes)++) & (index->capacity - 1)];
        if (!slot->node || (slot->hash == hash && slot->owner == owner))
            return slot->node;
    }
    return NULL;
}

void profile_index_clear(struct profile_index *index)
{
    free(index->slots);
    *index = (struct profile_index){0};
}
