#include "cli/observe/stacks/resolver.h"

#include <stdio.h>

#include "cli/observe/stacks/truncation.h"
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
    truncation_forget();
    cache_clear(&resolver->places);
    cache_clear(&resolver->labels);
    for (size_t i = 0; i < MODULES_MAX; i++) {
        if (resolver->symbols[i])
            symbols_close(resolver->symbols[i]);
        resolver->symbols[i] = NULL;
    }
    resolver->cached_bytes = resolver->open_count = 0;
}

void resolver_prepare(struct resolver *resolver)
{
    if (resolver->cached_bytes > MOST_CACHED_BYTES || resolver->open_count > MOST_OPEN_MODULES ||
        truncation_has_struck())
        resolver_clear(resolver);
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

/* The compiler's own headers, whose code is inlined into the user's. */
static bool is_standard(const char *path)
{
    return strstr(path, "/include/c++/") ||
           strncmp(path, "/usr/include/", strlen("/usr/include/")) == 0 ||
           strncmp(path, "/rustc/", strlen("/rustc/")) == 0;
}

static const struct source *look_up(struct resolver *resolver, uint64_t place)
{
    const struct source *known = cache_find(resolver->places, place);
    if (known)
        return known;
    const struct module *module = modules_at(resolver->modules, place);
    if (!resolver->symbols[module->index]) {
        bool with_lines = resolver->is_for_profile || !(module->flags & CALL_RUNTIME);
        resolver->symbols[module->index] = symbols_open(module, with_lines);
        resolver->open_count++;
    }
    struct source source;
    symbols_find(resolver->symbols[module->index], modules_address(place), &source);
    if (module->index == MODULE_JIT) {
        const char *name = resolver->modules->jit_names[modules_address(place)];
        source.levels[source.count++] = (struct level){
            .function = name, .file = name + strlen(name) + 1, .call.flags = CALL_NO_LINES};
    }
    if (!source.count)
        source.levels[source.count++] =
            (struct level){.function = module->name, .call.flags = CALL_NO_LINES};
    for (struct level *level = source.levels; level < source.levels + source.count; level++) {
        char room[FRAME_MAX_TEXT_BYTES];
        level->label = find_label(resolver, level->function);
        level->call.function_bytes = text_bytes(level->function);
        const char *path = path_of(level, room);
        level->call.file_bytes = text_bytes(path);
        level->call.flags |= (module->index == MODULE_JIT ? 0 : module->flags) |
                             (is_standard(path) ? CALL_RUNTIME : 0);
    }
    source.levels[source.count - 1].call.flags |= place & PLACE_IN_KERNEL ? CALL_IN_KERNEL : 0;
    return cache_add(resolver, &resolver->places, place, &source,
                     offsetof(struct source, levels) + source.count * sizeof *source.levels);
}

bool resolver_place(struct resolver *resolver, uint64_t place, struct named_place *named)
{
    const struct source *source = look_up(resolver, place);
    const struct level *level = &source->levels[source->count - 1];
    char room[FRAME_MAX_TEXT_BYTES];
    const char *file = path_of(level, room);
    named->function = level->label[0] ? level->label : level->function;
    named->line = level->call.line;
    snprintf(named->file, sizeof named->file, "%s", file ? file : "");
    return level->function != modules_at(resolver->modules, place)->name;
}

/* A stack on its way into a frame. */
struct calls {
    const struct level *levels[FRAME_MAX_CALLS]; /* innermost first */
    uint32_t depth;
    size_t bare_bytes; /* without labels */
};

static size_t bare_bytes_of(const struct level *level)
{
    return sizeof level->call + level->call.function_bytes + level->call.file_bytes;
}

/* Adds all of a place's levels as the callers of the rest, or none if they do not fit. */
static bool add_callers(struct calls *calls, const struct source *source)
{
    const struct level *levels = source->levels;
    uint32_t count = source->count;
    size_t size = calls->bare_bytes;
    for (uint32_t i = 0; i < count; i++)
        size += bare_bytes_of(&levels[i]);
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

/* Who allocates is the one who called `new`, or a container's member. */
static void drop_runtime(struct calls *calls)
{
    uint32_t first = 0;
    while (first < calls->depth && (calls->levels[first]->call.flags & CALL_RUNTIME))
        first++;
    first = first == calls->depth ? 0 : first;
    for (uint32_t i = 0; i < first; i++)
        calls->bare_bytes -= bare_bytes_of(calls->levels[i]);
    calls->depth -= first;
    memmove(calls->levels, calls->levels + first, calls->depth * sizeof(struct level *));
}

/* How many places there are up to the outermost function of Python's; 0 without one. */
static uint32_t python_places(const struct modules *modules, const uint64_t *places, uint32_t count)
{
    while (count > 0 && !modules_is_python_function(modules, places[count - 1]))
        count--;
    return count;
}

void resolver_name(struct resolver *resolver, const uint64_t *places, uint32_t count,
                   struct named_stack *named)
{
    struct calls calls = {0};
    named->is_cut = false;
    named->flaw = FLAW_COUNT;
    /* Where Python names its functions, they stand for the interpreter's own. */
    uint32_t python = python_places(resolver->modules, places, count);
    bool allocates = places[0] == PLACE_OF(MODULE_HEAP);
    for (uint32_t i = allocates; i < count; i++) {
        if (python && places[i] != PLACE_OF(MODULE_CUT) &&
            (i >= python || modules_at(resolver->modules, places[i])->is_python))
            continue;
        const struct source *known = look_up(resolver, places[i]);
        named->is_cut = places[i] == PLACE_OF(MODULE_CUT) || !add_callers(&calls, known);
        if (i == 0)
            named->flaw = known->flaw;
        /* The C library's start-up says nothing, and would split a flame graph where it is cut. */
        if (named->is_cut || strcmp(known->levels[0].function, "main") == 0)
            break;
    }
    if (allocates)
        drop_runtime(&calls);
    named->size = write_calls(&calls, named->calls);
    named->depth = truncation_has_struck() ? 0 : calls.depth;
}
