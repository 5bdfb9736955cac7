/* Weights summed by stack, within a budget of memory. A stack is any string of bytes. */
#ifndef CLI_OBSERVE_SAMPLER_STACKS_H
#define CLI_OBSERVE_SAMPLER_STACKS_H

#include <stdbool.h>
#include <stdint.h>
#include <uthash.h>

struct stack {
    UT_hash_handle hh;
    uint64_t weight;
    uint32_t size, depth;
    uint64_t key[];
};

struct stacks {
    struct stack *entries;
    size_t bytes;
};

/* False if the stack is new and the table already holds `budget_bytes`. */
bool stacks_add(struct stacks *stacks, const void *key, size_t size, uint32_t depth,
                uint64_t weight, size_t budget_bytes);

/* Removes the oldest, which the caller frees. NULL if there is none. */
struct stack *stacks_pop(struct stacks *stacks);

/* Empties the table, and returns the weight that it held. */
uint64_t stacks_clear(struct stacks *stacks);

#endif
