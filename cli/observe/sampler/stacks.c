#include "cli/observe/sampler/stacks.h"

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

uint64_t stacks_clear(struct stacks *stacks)
{
    uint64_t weight = 0;
    struct stack *stack = stacks->entries;
    HASH_CLEAR(hh, stacks->entries);
    for (struct stack *next; stack; stack = next) {
        next = stack->hh.next;
        weight += stack->weight;
        free(stack);
    }
    stacks->bytes = 0;
    return weight;
}
