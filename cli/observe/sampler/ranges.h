/* Items looked up by the addresses that they cover. Add them all, sort, then find. */
#ifndef CLI_OBSERVE_SAMPLER_RANGES_H
#define CLI_OBSERVE_SAMPLER_RANGES_H

#include <stddef.h>
#include <stdint.h>

struct range {
    uint64_t start, end;
    uint64_t item; /* of those that start together, the highest is found */
};

struct ranges {
    struct range *entries;
    size_t count, capacity;
};

/* Leaves the range out if it is empty, or if there is no memory. */
void ranges_add(struct ranges *ranges, struct range range);
void ranges_sort(struct ranges *ranges);

/* NULL if none holds the address. */
const struct range *ranges_find(const struct ranges *ranges, uint64_t address);

#endif
