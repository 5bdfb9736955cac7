#include "cli/observe/stacks/resolver.h"

#include <stdio.h>

#include "common/alloc.h"
#include "common/demangle.h"

/* Past either, the cache starts afresh. */
enum { MOST_CACHED_BYTES = 32 << 20, MOST_OPEN_MODULES = 512 };

struct cached {
    UT_hash_handle hh;
    uint64_t key;
    uint64_t value[];
};

static const void *cache_find(struct cached *cache, uint64_t key)
{
    struct cached *entry;
    HASH_FIND(hh, cache, &key, sizeof key, entry);
    return entry ? entry->value : NULL;
}

/* Returns the cache's copy. */
static const void *cache_add(struct resolver *resolver, struct cached **cache, uint64_t key,
                             const void *value, size_t size)
{
    struct cached *entry = alloc_zeroed(1, sizeof *entry + size);
    entry->key = key;
    HASH_ADD(hh, *cache, key, sizeof key, entry);
    resolver->cached_bytes += sizeof *entry + size;
    return memcpy(entry->value, value, size);
}

static void cache_clear(struct cached **cache)
{
    struct cached *entry = *cache;
    HASH_CLEAR(hh, *cache);
    for (struct cached *next; entry; entry = next) {
        next = entry->hh.next;
        free(entry);
    }
}

void resolver_clear(struct resolver *resolver)
{
    cache_clear(&resolver->places);
    cache_clear(&resolver->labels);
    for (size_t i = 0; i < MODULES_MAX; i++) {
        if (resolver->symbols[i])
            symbols_close(resolver->symbols[i]);
        resolver->symbols[i] = NULL;
    }
    resolver->cached_bytes = resolver->open_count = 0;
}

void resolver_check_files(struct resolver *resolver)
{
    for (uint32_t i = 0; i < resolver->modules->count; i++)
        if (resolver->symbols[i] && symbols_have_file(resolver->symbols[i]) &&
            !modules_is_intact(resolver->modules->by_index[i]))
            resolver_clear(resolver);
}

/* The demangled name, cut to fit a frame; or "". */
static const char *find_label(struct resolver *resolver, const char *function)
{
    const char *label = cache_find(resolver->labels, (uintptr_t)function);
    if (label)
        return label;
    char *whole = demangle(function);
    if (whole && strlen(whole) > FRAME_MAX_TEXT_BYTES)
        memcpy(whole + FRAME_MAX_TEXT_BYTES - 3, "...", 4);
    label = whole ? whole : "";
    label = cache_add(resolver, &resolver->labels, (uintptr_t)function, label, strlen(label) + 1);
    free(whole);
    return label;
}

static const char *path_of(const struct level *level, char room[FRAME_MAX_TEXT_BYTES])
{
    if (!level->file || level->file[0] == '/' || !level->folder || level->folder[0] != '/')
        return level->file ? level->file : "";
    snprintf(room, FRAME_MAX_TEXT_BYTES, "%s/%s", level->folder, level->file);
    return room;
}

static uint16_t text_bytes(const char *text)
{
    return (uint16_t)strnlen(text, FRAME_MAX_TEXT_BYTES);
}

static const struct source *look_up(struct resolver *resolver, uint64_t place)
{
    const struct source *known = cache_find(resolver->places, place);
    if (known)
        return known;
    const struct module *module = modules_at(resolver->modules, place);
    if (!resolver->symbols[module->index]) {
        resolver->symbols[module->index] = symbols_open(module);
        resolver->open_count++;
    }
    struct source source;
    symbols_find(resolver->symbols[module->index], modules_address(place), &source);
    if (!source.count)
        source.levels[source.count++] =
            (struct level){.function = module->name, .call.flags = CALL_NO_LINES};
    for (struct level *level = source.levels; level < source.levels + source.count; level++) {
        char room[FRAME_MAX_TEXT_BYTES];
        level->label = find_label(resolver, level->function);
        level->call.function_bytes = text_bytes(level->function);
        level->call.file_bytes = text_bytes(path_of(level, room));
    }
    return cache_add(resolver, &resolver->places, place, &source,
                     offsetof(struct source, levels) + source.count * sizeof *source.levels);
}

/* A stack on its way into a frame. */
struct calls {
    const struct level *levels[FRAME_MAX_CALLS]; /* innermost first */
    uint32_t depth;
    size_t bare_bytes; /* without labels */
};

/* Adds all of a place's levels as the callers of the rest, or none if they do not fit. */
static bool add_callers(struct calls *calls, const struct source *source)
{
    const struct level *levels = source->levels;
    uint32_t count = source->count;
    size_t size = calls->bare_bytes;
    for (uint32_t i = 0; i < count; i++)
        size += sizeof levels[i].call + levels[i].call.function_bytes + levels[i].call.file_bytes;
    if (size > RESOLVER_MAX_BYTES || calls->depth + count > FRAME_MAX_CALLS)
        return false;
    calls->bare_bytes = size;
    while (count > 0)
        calls->levels[calls->depth++] = &levels[--count];
    return true;
}

/* Returns the size. Labels get only the room that is left, so they never cost a caller. */
static size_t write_calls(const struct calls *calls, char out[RESOLVER_MAX_BYTES])
{
    uint16_t label_bytes[FRAME_MAX_CALLS];
    size_t size = calls->bare_bytes;
    for (uint32_t i = 0; i < calls->depth; i++) {
        uint16_t wanted = text_bytes(calls->levels[i]->label);
        label_bytes[i] = size + wanted <= RESOLVER_MAX_BYTES ? wanted : 0;
        size += label_bytes[i];
    }
    for (uint32_t i = calls->depth; i-- > 0;) {
        const struct level *level = calls->levels[i];
        char room[FRAME_MAX_TEXT_BYTES];
        const char *file = path_of(level, room);
        struct frame_call call = level->call;
        call.label_bytes = label_bytes[i];
        out = mempcpy(out, &call, sizeof call);
        out = mempcpy(out, level->function, call.function_bytes);
        out = mempcpy(out, file, call.file_bytes);
        out = mempcpy(out, level->label, call.label_bytes);
    }
    return size;
}

void resolver_name(struct resolver *resolver, const uint64_t *places, uint32_t count,
                   struct named_stack *named)
{
    if (resolver->cached_bytes > MOST_CACHED_BYTES || resolver->open_count > MOST_OPEN_MODULES)
        resolver_clear(resolver);
    struct calls calls = {0};
    named->is_cut = false;
    named->flaw = FLAW_COUNT;
    for (uint32_t i = 0; i < count; i++) {
        const struct source *known = look_up(resolver, places[i]);
        named->is_cut = places[i] == PLACE_OF(MODULE_CUT) || !add_callers(&calls, known);
        if (i == 0)
            named->flaw = known->flaw;
        /* The C library's start-up says nothing, and would split a flame graph where it is cut. */
        if (named->is_cut || strcmp(known->levels[0].function, "main") == 0)
            break;
    }
    named->depth = calls.depth;
    named->size = write_calls(&calls, named->calls);
}
