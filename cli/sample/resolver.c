#include "cli/sample/resolver.h"

#include <stdio.h>

#include "cli/sample/symbols.h"

/* Past either, the cache starts afresh. */
enum { MOST_PLACE_BYTES = 32 << 20, MOST_OPEN_MODULES = 512 };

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
    size_t size = source.count * sizeof *source.levels;
    if (!(known = malloc(sizeof *known + size)))
        return NULL;
    *known = (struct known_place){.place = place, .flaw = source.flaw, .count = source.count};
    memcpy(known->levels, source.levels, size);
    HASH_ADD(hh, resolver->places, place, sizeof place, known);
    resolver->place_bytes += sizeof *known + size;
    return known;
}

static const char *path_of(const struct level *level, char room[FRAME_MAX_TEXT_BYTES])
{
    if (!level->file || level->file[0] == '/' || !level->folder || level->folder[0] != '/')
        return level->file ? level->file : "";
    snprintf(room, FRAME_MAX_TEXT_BYTES, "%s/%s", level->folder, level->file);
    return room;
}

/* Puts the place's levels before `*start`, all of them or none. */
static bool prepend(char *calls, size_t *start, const struct known_place *known)
{
    size_t at = *start;
    for (uint32_t i = known->count; i-- > 0;) {
        const struct level *level = &known->levels[i];
        char room[FRAME_MAX_TEXT_BYTES];
        const char *file = path_of(level, room);
        struct frame_call call = {level->line,
                                  level->line_offset,
                                  level->discriminator,
                                  (uint16_t)strnlen(level->function, FRAME_MAX_TEXT_BYTES),
                                  (uint16_t)strnlen(file, FRAME_MAX_TEXT_BYTES),
                                  level->flags};
        size_t size = sizeof call + call.function_bytes + call.file_bytes;
        if (size > at)
            return false;
        at -= size;
        memcpy(calls + at, &call, sizeof call);
        memcpy(calls + at + sizeof call, level->function, call.function_bytes);
        memcpy(calls + at + sizeof call + call.function_bytes, file, call.file_bytes);
    }
    *start = at;
    return true;
}

bool resolver_add(struct resolver *resolver, const struct stack *stack, struct stacks *named)
{
    if (resolver->place_bytes > MOST_PLACE_BYTES || resolver->open_count > MOST_OPEN_MODULES)
        resolver_clear(resolver);
    size_t start = sizeof resolver->calls;
    uint32_t depth = 0;
    for (uint32_t i = 0; i < stack->depth; i++) {
        const struct known_place *known = look_up(resolver, stack->key[i]);
        if (!known || depth + known->count > FRAME_MAX_CALLS ||
            !prepend(resolver->calls, &start, known))
            break;
        depth += known->count;
        if (i == 0 && known->flaw != FLAW_COUNT)
            modules_at(resolver->modules, known->place)->flawed_weight[known->flaw] +=
                stack->weight;
        /* How much of the C library's start-up is found varies, and would split a flame graph. */
        if (strcmp(known->levels[0].function, "main") == 0)
            break;
    }
    return depth && stacks_add(named, resolver->calls + start, sizeof resolver->calls - start,
                               depth, stack->weight, SIZE_MAX);
}
