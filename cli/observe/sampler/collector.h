/* Where either sampler puts what it reads: it sums captures by their stacks of places. */
#ifndef CLI_OBSERVE_SAMPLER_COLLECTOR_H
#define CLI_OBSERVE_SAMPLER_COLLECTOR_H

#include <pthread.h>

#include "cli/observe/sampler/stacks.h"
#include "cli/observe/sampler/unwind.h"

struct collector {
    struct modules modules;
    struct spaces spaces;
    struct unwind_cache rules;
    pthread_mutex_t lock; /* of `stacks` */
    struct stacks stacks;
    _Atomic uint64_t weight, lost_weight; /* plain counters, which order nothing */
};

/* It starts as zeros. Returns 0 or -ENOMEM; collector_close is needed either way. */
int collector_open(struct collector *collector);
void collector_close(struct collector *collector);

/* `mapping` comes without its module. */
void collector_map(struct collector *collector, uint32_t process, struct mapping mapping,
                   const char *path);
void collector_add(struct collector *collector, uint32_t process, const struct capture *capture);

/* Hands over the stacks since the last call. For any thread. */
struct stacks collector_take(struct collector *collector);

#endif
