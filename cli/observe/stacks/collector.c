#include "cli/observe/stacks/collector.h"

#include "common/alloc.h"
#include "common/clock.h"

enum { STACKS_BYTES = 16 << 20, LEAVES_BYTES = 4 << 20 };

/* The daemon's slices are seconds of the calendar. */
static int64_t calendar_offset_ns;

void collector_open(struct collector *collector)
{
    calendar_offset_ns = clock_read_ns(CLOCK_REALTIME) - clock_now_ns();
    pthread_mutex_init(&collector->lock, NULL);
    unwinder_open(&collector->unwinder);
}

static bool add_to_like(struct stack *stack, const struct frame_weight *weight)
{
    int64_t since_ns =
        floor_to(weight->time_ns + calendar_offset_ns, NS_PER_S) - calendar_offset_ns;
    size_t first = stack->count > FRAME_MAX_WEIGHTS ? stack->count - FRAME_MAX_WEIGHTS : 0;
    for (size_t i = stack->count; i-- > first && weight->kind < WEIGHT_KINDS;) {
        struct frame_weight *sum = &stack->weights[i];
        if (sum->tid != weight->tid || sum->pid != weight->pid || sum->kind != weight->kind ||
            sum->time_ns < since_ns || sum->time_ns >= since_ns + NS_PER_S)
            continue;
        sum->amount += weight->amount;
        /* Away from the edges, which the daemon may put a moment apart. */
        sum->time_ns += (weight->time_ns - sum->time_ns) / 4;
        return true;
    }
    return false;
}

bool stacks_add(struct stacks *stacks, const void *key, size_t size, uint32_t depth,
                struct frame_weight weight, size_t budget_bytes)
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
    if (!add_to_like(stack, &weight)) {
        stack->weights = alloc_grow(stack->weights, stack->count, sizeof weight);
        stack->weights[stack->count++] = weight;
        stacks->bytes += sizeof weight;
    }
    return true;
}

struct stack *stacks_pop(struct stacks *stacks)
{
    struct stack *stack = stacks->entries;
    if (stack) {
        HASH_DEL(stacks->entries, stack);
        stacks->bytes -= sizeof *stack + stack->size + stack->count * sizeof *stack->weights;
    }
    return stack;
}

void stack_free(struct stack *stack)
{
    free(stack->weights);
    free(stack);
}

uint64_t stack_samples(const struct stack *stack)
{
    uint64_t samples = 0;
    for (size_t i = 0; i < stack->count; i++)
        samples += stack->weights[i].kind == WEIGHT_CPU ? stack->weights[i].amount : 0;
    return samples;
}

void collector_add(struct collector *collector, const uint64_t *places, uint32_t count,
                   struct frame_weight weight)
{
    struct stacks *stacks = &collector->stacks;
    uint64_t leaf[] = {places[0], PLACE_OF(MODULE_CUT)};
    /* A block must be freed at the very stack that allocated it, and has limits of its own. */
    size_t budget_bytes = weight.kind > WEIGHT_WAIT ? SIZE_MAX : STACKS_BYTES;
    if (stacks->bytes >= STACKS_BYTES + LEAVES_BYTES && weight.kind < WEIGHT_KINDS)
        weight.time_ns = collector->crowded_ns;
    else
        collector->crowded_ns = weight.time_ns;
    bool is_kept =
        stacks_add(stacks, places, count * sizeof *places, count, weight, budget_bytes) ||
        stacks_add(stacks, leaf, sizeof leaf, 2, weight, STACKS_BYTES + LEAVES_BYTES);
    collector->has_sightings |= weight.kind >= WEIGHT_SEEN;
    if (weight.kind == WEIGHT_CPU)
        *(is_kept ? &collector->weight : &collector->lost_weight) += weight.amount;
}

void collector_add_sample(struct collector *collector, struct trace *trace, bool is_in_kernel,
                          struct frame_weight weight)
{
    if (trace->cut_by)
        trace->cut_by->flawed_weight[FLAW_NO_FRAMES] += weight.amount;
    trace->places[0] |= is_in_kernel ? PLACE_IN_KERNEL : 0;
    collector_add(collector, trace->places, trace->count, weight);
}
