/* Where either sampler puts what it reads: it unwinds captures, and sums them by stack. */
#ifndef CLI_OBSERVE_SAMPLER_COLLECTOR_H
#define CLI_OBSERVE_SAMPLER_COLLECTOR_H

#include <pthread.h>
#include <stdio.h>

#include "cli/observe/sampler/spaces.h"
#include "proto/shared/capture.h"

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
    struct modules modules;
    struct space *spaces;
    struct cached_rule *rules;
    pthread_mutex_t lock; /* of `stacks` */
    struct stacks stacks;
    _Atomic uint64_t weight, lost_weight; /* plain counters, which order nothing */
};

/* It starts as zeros. */
void collector_open(struct collector *collector);

/* `mapping` comes without its module, which modules_find gives for `path` and `link`. */
void collector_map(struct collector *collector, uint32_t process, struct mapping mapping,
                   const char *path, const char *link);
/* Takes the code in the text of /proc/PID/maps, and closes `maps`, which may be NULL. `link`,
 * unless NULL, is /proc/PID/exe. */
void collector_read_maps(struct collector *collector, uint32_t process, FILE *maps,
                         const char *link);
void collector_add(struct collector *collector, uint32_t process, const struct capture *capture);

/* Hands over the stacks since the last call. For any thread. */
struct stacks collector_take(struct collector *collector);

#endif
