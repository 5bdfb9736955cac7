#include "cli/observe/sampler/ranges.h"

#include <stdlib.h>

/* Hand-written code may have entry points within a function. */
enum { MOST_NESTED = 8 };

void ranges_add(struct ranges *ranges, struct range range)
{
    /* The linker leaves the code that it discards at address 0. */
    if (range.start == 0 || range.start >= range.end)
        return;
    if (ranges->count == ranges->capacity) {
        size_t capacity = 2 * ranges->capacity + 16;
        struct range *entries = realloc(ranges->entries, capacity * sizeof *entries);
        if (!entries)
            return;
        ranges->entries = entries;
        ranges->capacity = capacity;
    }
    ranges->entries[ranges->count++] = range;
}

static int compare(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->item > b->item) - (a->item < b->item);
}

void ranges_sort(struct ranges *ranges)
{
    if (ranges->count)
        qsort(ranges->entries, ranges->count, sizeof *ranges->entries, compare);
}

const struct range *ranges_find(const struct ranges *ranges, uint64_t address)
{
    size_t low = 0, high = ranges->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (ranges->entries[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t back = 1; back <= MOST_NESTED && back <= low; back++)
        if (address < ranges->entries[low - back].end)
            return &ranges->entries[low - back];
    return NULL;
}
