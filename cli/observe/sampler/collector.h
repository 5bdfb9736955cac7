/* Where either sampler puts what it reads: it has their unwinder, and sums by stack. */
#ifndef CLI_OBSERVE_SAMPLER_COLLECTOR_H
#define CLI_OBSERVE_SAMPLER_COLLECTOR_H

#include <pthread.h>

#include "cli/observe/stacks/unwinder.h"

/* Weights summed by stack, which is any string of bytes. */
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

struct collector {
    struct unwinder unwinder;
    pthread_mutex_t lock; /* of `stacks` */
    struct stacks stacks;
    _Atomic uint64_t weight, lost_weight; /* plain counters, which order nothing */
};

/* It starts as zeros. */
void collector_open(struct collector *collector);

void collector_add(struct collector *collector, const struct trace *trace, uint64_t weight);

/* Time that has no stack: `module` is MODULE_KERNEL or MODULE_UNSAMPLED. */
void collector_add_bare(struct collector *collector, uint32_t module, uint64_t weight);

/* Hands over the stacks since the last call. For any thread. */
struct stacks collector_take(struct collector *collector);

#endif
