#include "cli/observe/sampler/collector.h"

enum { STACKS_BYTES = 16 << 20, LEAVES_BYTES = 4 << 20 };

void collector_open(struct collector *collector)
{
    pthread_mutex_init(&collector->lock, NULL);
    unwinder_open(&collector->unwinder);
}

bool stacks_add(struct stacks *stacks, const void *key, size_t size, uint32_t depth,
                uint64_t weight, size_t budget_bytes)
{
    struct stack *stack;
    HASH_FIND(hh, stacks->entries, key, size, stack);
    if (!stack) {
        if (stacks->bytes >= budget_bytes || !(stack = malloc(sizeof *stack + size)))
            return false;
        *stack = (struct stack){.size = (uint32_t)size, .depth = depth};
        memcpy(stack->key, key, size);
        HASH_ADD_KEYPTR(hh, stacks->entries, stack->key, size, stack);
        stacks->bytes += sizeof *stack + size;
    }
    stack->weight += weight;
    return true;
}

struct stack *stacks_pop(struct stacks *stacks)
{
    struct stack *stack = stacks->entries;
    if (stack) {
        HASH_DEL(stacks->entries, stack);
        stacks->bytes -= sizeof *stack + stack->size;
    }
    return stack;
}

static bool keep(struct collector *collector, const uint64_t *places, uint32_t count,
                 uint64_t weight, size_t budget_bytes)
{
    pthread_mutex_lock(&collector->lock);
    bool kept =
        stacks_add(&collector->stacks, places, count * sizeof *places, count, weight, budget_bytes);
    pthread_mutex_unlock(&collector->lock);
    if (kept)
        collector->weight += weight;
    return kept;
}

void collector_add(struct collector *collector, const struct trace *trace, uint64_t weight)
{
    if (trace->cut_by)
        trace->cut_by->flawed_weight[FLAW_NO_FRAMES] += weight;
    /* When there is no room for its callers, the hot line still counts. */
    uint64_t leaf[] = {trace->places[0], PLACE_OF(MODULE_CUT)};
    if (!keep(collector, trace->places, trace->count, weight, STACKS_BYTES) &&
        !keep(collector, leaf, 2, weight, STACKS_BYTES + LEAVES_BYTES))
        collector->lost_weight += weight;
}

void collector_add_bare(struct collector *collector, uint32_t module, uint64_t weight)
{
    keep(collector, &(uint64_t){PLACE_OF(module)}, 1, weight, SIZE_MAX);
}

struct stacks collector_take(struct collector *collector)
{
    pthread_mutex_lock(&collector->lock);
    struct stacks stacks = collector->stacks;
    collector->stacks = (struct stacks){0};
    pthread_mutex_unlock(&collector->lock);
    return stacks;
}
