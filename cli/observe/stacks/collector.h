/* Where every source of stacks puts what it reads: it has their unwinder, and sums by stack. */
#ifndef CLI_OBSERVE_STACKS_COLLECTOR_H
#define CLI_OBSERVE_STACKS_COLLECTOR_H

#include <pthread.h>

#include "cli/observe/stacks/unwinder.h"
#include "proto/frames/diagnosis.h"

/* A stack, which is any string of bytes, with its weights summed by kind, thread and second. */
struct stack {
    UT_hash_handle hh;
    struct frame_weight *weights;
    size_t count;
    uint32_t size, depth;
    uint64_t key[];
};

struct stacks {
    struct stack *entries;
    size_t bytes;
};

/* False if the stack is new and the table already holds `budget_bytes`. */
bool stacks_add(struct stacks *stacks, const void *key, size_t size, uint32_t depth,
                struct frame_weight weight, size_t budget_bytes);

/* Removes the oldest. NULL if there is none. */
struct stack *stacks_pop(struct stacks *stacks);
void stack_free(struct stack *stack);

/* The sum of its weights of CPU. */
uint64_t stack_samples(const struct stack *stack);

struct collector {
    pthread_mutex_t lock; /* its users hold it, for all but the counters and names of modules */
    struct unwinder unwinder;
    struct stacks stacks;
    bool has_sightings; /* among those */
    int64_t crowded_ns; /* once they are too many, later weights all get this time */
    _Atomic uint64_t weight, lost_weight; /* of CPU; plain counters, which order nothing */
};

/* It starts as zeros. */
void collector_open(struct collector *collector);

/* Past a limit on memory, time keeps only its innermost place. */
void collector_add(struct collector *collector, const uint64_t *places, uint32_t count,
                   struct frame_weight weight);

/* Likewise for a weight of CPU. */
void collector_add_sample(struct collector *collector, struct trace *trace, bool is_in_kernel,
                          struct frame_weight weight);

#endif
