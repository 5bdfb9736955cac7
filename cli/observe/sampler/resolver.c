#include "cli/observe/sampler/resolver.h"

/* Past either, the cache starts afresh. */
enum { MOST_CACHED_BYTES = 32 << 20, MOST_OPEN_MODULES = 512 };

struct known_place {
    UT_hash_handle hh;
    uint64_t place;
    enum flaw flaw;
    uint32_t count;
    struct level levels[];
};

void resolver_clear(struct resolver *resolver)
{
    struct known_place *known = resolver->places;
    HASH_CLEAR(hh, resolver->places);
    for (struct known_place *next; known; known = next) {
        next = known->hh.next;
        free(known);
    }
    labels_clear(&resolver->labels);
    for (size_t i = 0; i < MODULES_MAX; i++) {
        if (!resolver->tried[i])
            continue;
        symbols_close(resolver->symbols[i]);
        resolver->symbols[i] = NULL;
        resolver->tried[i] = false;
    }
    resolver->place_bytes = resolver->open_count = 0;
}

static const struct known_place *look_up(struct resolver *resolver, uint64_t place)
{
    struct known_place *known;
    HASH_FIND(hh, resolver->places, &place, sizeof place, known);
    if (known)
        return known;
    const struct module *module = modules_at(resolver->modules, place);
    if (!resolver->tried[module->index]) {
        resolver->tried[module->index] = true;
        resolver->symbols[module->index] = symbols_open(module);
        resolver->open_count++;
    }
    struct source source;
    symbols_find(resolver->symbols[module->index], modules_address(place), &source);
    if (!source.count)
        source.levels[source.count++] =
            (struct level){.function = module->name, .flags = CALL_NO_LINES};
    for (uint32_t i = 0; i < source.count; i++)
        source.levels[i].label = labels_find(&resolver->labels, source.levels[i].function);
    size_t size = source.count * sizeof *source.levels;
    if (!(known = malloc(sizeof *known + size)))
        return NULL;
    *known = (struct known_place){.place = place, .flaw = source.flaw, .count = source.count};
    memcpy(known->levels, source.levels, size);
    HASH_ADD(hh, resolver->places, place, sizeof place, known);
    resolver->place_bytes += sizeof *known + size;
    return known;
}

bool resolver_add(struct resolver *resolver, const struct stack *stack, struct stacks *named)
{
    if (resolver->place_bytes + resolver->labels.bytes > MOST_CACHED_BYTES ||
        resolver->open_count > MOST_OPEN_MODULES)
        resolver_clear(resolver);
    struct calls calls = {0};
    for (uint32_t i = 0; i < stack->depth; i++) {
        const struct known_place *known = look_up(resolver, stack->key[i]);
        if (!known || !calls_add_callers(&calls, known->levels, known->count))
            break;
        if (i == 0 && known->flaw != FLAW_COUNT)
            modules_at(resolver->modules, known->place)->flawed_weight[known->flaw] +=
                stack->weight;
        /* How much of the C library's start-up is found varies, and would split a flame graph. */
        if (strcmp(known->levels[0].function, "main") == 0)
            break;
    }
    size_t size = calls_write(&calls, resolver->key);
    return calls.depth &&
           stacks_add(named, resolver->key, size, calls.depth, stack->weight, SIZE_MAX);
}
