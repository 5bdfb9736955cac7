/* Finding and adding the parts of a profile. */
#include "proto/llvm/internal.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* A list up to this long is quicker to scan than to look up, and costs no memory in the index. */
enum { SCAN_LIMIT = 48 };

/* What tells a node from the others in its list. */
struct key {
    uint64_t location;
    const char *name;
};

struct list {
    void *head; /* a link */
    size_t *count;
    size_t node_bytes;
    struct key (*key_of)(const void *node);
};

struct profile *profile_create(void)
{
    return calloc(1, sizeof(struct profile));
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    profile_index_clear(&profile->nodes);
    profile_index_clear(&profile->names);
    profile_arena_clear(&profile->arena);
    free(profile);
}

struct profile_name *profile_name(struct profile *profile, const char *text, size_t length)
{
    /* Seeded by an address, so that input cannot be made to collide. */
    uint64_t hash = XXH3_64bits_withSeed(text, length, (uintptr_t)profile);
    struct profile_name *name;
    for (size_t probes = 0; (name = profile_index_next(&profile->names, hash, NULL, &probes));)
        if (name->length == length && memcmp(name->text, text, length) == 0)
            return name;
    if (profile_index_reserve(&profile->names, 1) < 0)
        return NULL;
    name = profile_arena_take(&profile->arena, sizeof *name + length + 1);
    if (!name)
        return NULL;
    name->length = length;
    memcpy(name->text, text, length);
    profile_index_add(&profile->names, (struct profile_slot){.hash = hash, .node = name});
    return name;
}

/* Gives the first character that the text would take for the end of a line or of a target. */
static char *find_separator(const char *text)
{
    for (const char *at = text; (at = strpbrk(at, ":\r\n")); at++) {
        if (*at != ':')
            return (char *)at;
        size_t digits = strspn(at + 1, "0123456789");
        if (digits && isblank((unsigned char)at[1 + digits]))
            return (char *)at + 1 + digits;
    }
    return NULL;
}

static struct profile_name *writable_name(struct profile *profile, const char *text)
{
    bool bad_start = !*text || isdigit((unsigned char)*text) || strchr(" \t#![:", *text);
    if (!bad_start && !find_separator(text))
        return profile_name(profile, text, strlen(text));
    char *copy;
    if (asprintf(&copy, "%s%s", bad_start ? "_" : "", text) < 0)
        return NULL;
    for (char *at = copy; (at = find_separator(at));)
        *at = '_';
    struct profile_name *name = profile_name(profile, copy, strlen(copy));
    free(copy);
    return name;
}

static uint64_t hash_key(const struct list *list, struct key key)
{
    uint64_t words[] = {key.location, (uintptr_t)key.name};
    return XXH3_64bits_withSeed(words, sizeof words, (uintptr_t)list->head);
}

static inline bool has_key(const struct list *list, const void *node, struct key key)
{
    struct key own = list->key_of(node);
    return own.location == key.location && own.name == key.name;
}

static inline void *find(const struct profile *profile, const struct list *list, struct key key)
{
    void *node = profile_link_get(list->head);
    if (*list->count <= SCAN_LIMIT) {
        while (node && !has_key(list, node, key))
            node = profile_link_get(node);
        return node;
    }
    uint64_t hash = hash_key(list, key);
    for (size_t probes = 0;
         (node = profile_index_next(&profile->nodes, hash, list->head, &probes));)
        if (has_key(list, node, key))
            break;
    return node;
}

static void index_node(struct profile *profile, const struct list *list, struct key key, void *node)
{
    profile_index_add(&profile->nodes,
                      (struct profile_slot){hash_key(list, key), list->head, node});
}

/* Gives a zeroed node, which the caller fills in to match the key. */
static void *add(struct profile *profile, const struct list *list, struct key key)
{
    if (*list->count >= SCAN_LIMIT && profile_index_reserve(&profile->nodes, SCAN_LIMIT + 1) < 0)
        return NULL;
    void *node = profile_arena_take(&profile->arena, list->node_bytes);
    if (!node)
        return NULL;
    if (*list->count == SCAN_LIMIT)
        for (void *old = profile_link_get(list->head); old; old = profile_link_get(old))
            index_node(profile, list, list->key_of(old), old);
    if (++*list->count > SCAN_LIMIT)
        index_node(profile, list, key, node);
    profile_link_set(node, profile_link_get(list->head));
    profile_link_set(list->head, node);
    return node;
}

struct profile_function *profile_named_function(struct profile *profile, struct profile_name *name)
{
    if (name->function)
        return name->function;
    struct profile_function *function = profile_arena_take(&profile->arena, sizeof *function);
    if (!function)
        return NULL;
    function->name = name->text;
    function->next = profile->functions;
    profile->functions = name->function = function;
    return function;
}

struct profile_function *profile_function(struct profile *profile, const char *name)
{
    struct profile_name *held = writable_name(profile, name);
    return held ? profile_named_function(profile, held) : NULL;
}

static struct key inlined_key(const void *node)
{
    const struct profile_function *function = node;
    return (struct key){profile_location_rank(function->location), function->name};
}

struct profile_function *profile_named_inlined(struct profile *profile,
                                               struct profile_function *caller,
                                               struct profile_location location,
                                               const struct profile_name *name)
{
    const struct list list = {&caller->inlined, &caller->inlined_count, sizeof *caller,
                              inlined_key};
    struct key key = {profile_location_rank(location), name->text};
    struct profile_function *function = find(profile, &list, key);
    if (!function && (function = add(profile, &list, key))) {
        function->caller = caller;
        function->location = location;
        function->name = name->text;
    }
    return function;
}

struct profile_function *profile_inlined(struct profile *profile, struct profile_function *caller,
                                         struct profile_location location, const char *name)
{
    const struct profile_name *held = writable_name(profile, name);
    return held ? profile_named_inlined(profile, caller, location, held) : NULL;
}

static struct key record_key(const void *node)
{
    const struct profile_record *record = node;
    return (struct key){.location = profile_location_rank(record->location)};
}

struct profile_record *profile_record(struct profile *profile, struct profile_function *function,
                                      struct profile_location location)
{
    const struct list list = {&function->records, &function->record_count,
                              sizeof(struct profile_record), record_key};
    struct key key = {.location = profile_location_rank(location)};
    struct profile_record *record = find(profile, &list, key);
    if (!record && (record = add(profile, &list, key)))
        record->location = location;
    return record;
}

static int accumulate(uint64_t *counter, uint64_t count, uint64_t weight)
{
    uint64_t product;
    if (!__builtin_mul_overflow(count, weight, &product) &&
        !__builtin_add_overflow(*counter, product, counter))
        return 0;
    *counter = UINT64_MAX;
    return -EOVERFLOW;
}

int profile_add_total(struct profile_function *function, uint64_t count, uint64_t weight)
{
    return accumulate(&function->total, count, weight);
}

int profile_add_head(struct profile_function *function, uint64_t count, uint64_t weight)
{
    return accumulate(&function->head, count, weight);
}

int profile_add_samples(struct profile_record *record, uint64_t count, uint64_t weight)
{
    return accumulate(&record->count, count, weight);
}

static struct key target_key(const void *node)
{
    const struct profile_target *target = node;
    return (struct key){.name = target->name};
}

int profile_add_named_target(struct profile *profile, struct profile_record *record,
                             const struct profile_name *name, uint64_t count, uint64_t weight)
{
    const struct list list = {&record->targets, &record->target_count,
                              sizeof(struct profile_target), target_key};
    struct key key = {.name = name->text};
    struct profile_target *target = find(profile, &list, key);
    if (!target && (target = add(profile, &list, key)))
        target->name = name->text;
    return target ? accumulate(&target->count, count, weight) : -ENOMEM;
}

int profile_add_target(struct profile *profile, struct profile_record *record, const char *name,
                       uint64_t count, uint64_t weight)
{
    const struct profile_name *held = writable_name(profile, name);
    return held ? profile_add_named_target(profile, record, held, count, weight) : -ENOMEM;
}

struct profile_function *profile_functions(const struct profile *profile)
{
    return profile->functions;
}

struct profile_function *profile_walk(const struct profile_function *function)
{
    if (function->inlined)
        return function->inlined;
    while (function->caller && !function->next)
        function = function->caller;
    return function->caller ? function->next : NULL;
}

bool profile_has_contexts(const struct profile *profile)
{
    return profile->has_contexts;
}

bool profile_has_checksums(const struct profile *profile)
{
    return profile->has_checksums;
}

size_t profile_size_bytes(const struct profile *profile)
{
    return sizeof *profile + profile->arena.size_bytes +
           (profile->names.capacity + profile->nodes.capacity) * sizeof(struct profile_slot);
}
