/* Finding and adding the parts of a profile. */
#include "proto/llvm/profile.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"

/* Every node starts with its `next`, so one piece of code can serve the three kinds of list. A link
 * is a node, or the address of a list's head. */
_Static_assert(offsetof(struct profile_function, next) == 0, "a function is a link");
_Static_assert(offsetof(struct profile_record, next) == 0, "a record is a link");
_Static_assert(offsetof(struct profile_target, next) == 0, "a target is a link");

/* A list up to this long is quicker to scan than to look up, and costs no memory in the index. */
enum { SCAN_LIMIT = 48 };
enum { BLOCK_BYTES = 65536, ALIGNMENT = 8 };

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

static void *follow(const void *link)
{
    void *node;
    memcpy(&node, link, sizeof node);
    return node;
}

/* Zeroed, and aligned for pointers and 64-bit integers. */
static void *take(struct profile *profile, size_t size_bytes)
{
    size_bytes = (size_bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size_bytes > profile->spare_bytes) {
        profile->spare_bytes = size_bytes > BLOCK_BYTES ? size_bytes : BLOCK_BYTES;
        profile->blocks = alloc_grow(profile->blocks, profile->block_count, sizeof(char *));
        profile->spare = profile->blocks[profile->block_count++] =
            alloc_zeroed(profile->spare_bytes, 1);
    }
    profile->spare_bytes -= size_bytes;
    profile->spare += size_bytes;
    return profile->spare - size_bytes;
}

/* Where the key's item is kept, until the next call. A new key's is NULL. */
static void **index_place(struct profile_index *index, const void *key, size_t size)
{
    size_t count = index->keys.count, number = intern_add(&index->keys, key, size);
    index->items = alloc_extend(index->items, &count, number + 1, sizeof *index->items);
    return &index->items[number];
}

static void index_free(struct profile_index *index)
{
    intern_free(&index->keys);
    free(index->items);
}

struct profile *profile_create(void)
{
    return alloc_zeroed(1, sizeof(struct profile));
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    index_free(&profile->nodes);
    index_free(&profile->names);
    for (size_t i = 0; i < profile->block_count; i++)
        free(profile->blocks[i]);
    free(profile->blocks);
    free(profile);
}

struct profile_name *profile_name(struct profile *profile, const char *text, size_t length)
{
    void **place = index_place(&profile->names, text, length);
    if (!*place) {
        struct profile_name *name = take(profile, sizeof *name + length + 1);
        memcpy(name->text, text, length);
        *place = name;
    }
    return *place;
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

struct profile_name *profile_safe_name(struct profile *profile, const char *text)
{
    bool bad_start = !*text || isdigit((unsigned char)*text) || strchr(" \t#![:", *text);
    if (!bad_start && !find_separator(text))
        return profile_name(profile, text, strlen(text));
    char *copy = alloc_zeroed(strlen(text) + 2, 1);
    stpcpy(stpcpy(copy, bad_start ? "_" : ""), text);
    for (char *at = copy; (at = find_separator(at));)
        *at = '_';
    struct profile_name *name = profile_name(profile, copy, strlen(copy));
    free(copy);
    return name;
}

static void **place_of(struct profile *profile, const struct list *list, struct key key)
{
    uint64_t words[] = {(uintptr_t)list->head, key.location, (uintptr_t)key.name};
    return index_place(&profile->nodes, words, sizeof words);
}

static inline void *find(struct profile *profile, const struct list *list, struct key key)
{
    if (*list->count > SCAN_LIMIT)
        return *place_of(profile, list, key);
    for (void *node = follow(list->head); node; node = follow(node)) {
        struct key own = list->key_of(node);
        if (own.location == key.location && own.name == key.name)
            return node;
    }
    return NULL;
}

/* A new node is zeroed. The caller makes it match the key. */
static inline void *find_or_add(struct profile *profile, const struct list *list, struct key key)
{
    void *node = find(profile, list, key);
    if (node)
        return node;
    node = take(profile, list->node_bytes);
    if (*list->count == SCAN_LIMIT)
        for (void *old = follow(list->head); old; old = follow(old))
            *place_of(profile, list, list->key_of(old)) = old;
    if (++*list->count > SCAN_LIMIT)
        *place_of(profile, list, key) = node;
    memcpy(node, list->head, sizeof(void *));
    memcpy(list->head, &node, sizeof(void *));
    return node;
}

struct profile_function *profile_function(struct profile *profile, struct profile_name *name)
{
    if (name->function)
        return name->function;
    struct profile_function *function = take(profile, sizeof *function);
    function->name = name->text;
    function->next = profile->functions;
    profile->functions = name->function = function;
    return function;
}

static struct key inlined_key(const void *node)
{
    const struct profile_function *function = node;
    return (struct key){profile_location_rank(function->location), function->name};
}

struct profile_function *profile_inlined(struct profile *profile, struct profile_function *caller,
                                         struct profile_location location,
                                         const struct profile_name *name)
{
    const struct list list = {&caller->inlined, &caller->inlined_count, sizeof *caller,
                              inlined_key};
    struct key key = {profile_location_rank(location), name->text};
    struct profile_function *function = find_or_add(profile, &list, key);
    function->caller = caller;
    function->location = location;
    function->name = name->text;
    return function;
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
    struct profile_record *record = find_or_add(profile, &list, key);
    record->location = location;
    return record;
}

int profile_add(uint64_t *counter, uint64_t count, uint64_t weight)
{
    uint64_t product;
    if (!__builtin_mul_overflow(count, weight, &product) &&
        !__builtin_add_overflow(*counter, product, counter))
        return 0;
    *counter = UINT64_MAX;
    return -EOVERFLOW;
}

static struct key target_key(const void *node)
{
    const struct profile_target *target = node;
    return (struct key){.name = target->name};
}

struct profile_target *profile_target(struct profile *profile, struct profile_record *record,
                                      const struct profile_name *name)
{
    const struct list list = {&record->targets, &record->target_count,
                              sizeof(struct profile_target), target_key};
    struct key key = {.name = name->text};
    struct profile_target *target = find_or_add(profile, &list, key);
    target->name = name->text;
    return target;
}

struct profile_function *profile_walk(const struct profile_function *function)
{
    if (function->inlined)
        return function->inlined;
    while (function->caller && !function->next)
        function = function->caller;
    return function->caller ? function->next : NULL;
}
