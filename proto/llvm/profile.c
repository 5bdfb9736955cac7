/* Finding and adding the parts of a profile. */
#include "proto/llvm/profile.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"

/* Every node starts with its `next` and then its key, which tells it from the others in its list.
 * So one piece of code can serve the three kinds of list. A link is a node, or the address of a
 * list's head. */
enum { LINK_BYTES = sizeof(void *) };
_Static_assert(offsetof(struct profile_function, location) == LINK_BYTES, "a key follows a link");
_Static_assert(offsetof(struct profile_record, location) == LINK_BYTES, "a key follows a link");
_Static_assert(offsetof(struct profile_target, name) == LINK_BYTES, "a key follows a link");

/* A list up to this long is quicker to scan than to look up, and costs no memory in the index. */
enum { SCAN_LIMIT = 48 };
enum { BLOCK_BYTES = 65536, ALIGNMENT = 8 };

struct list {
    void *head; /* a link */
    size_t *count;
    size_t node_bytes, key_bytes;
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

static void **place_of(struct profile *profile, const struct list *list, const void *key)
{
    uint64_t words[3] = {(uintptr_t)list->head};
    memcpy(words + 1, key, list->key_bytes);
    return index_place(&profile->nodes, words, sizeof words);
}

__attribute__((always_inline)) static inline void *find(struct profile *profile,
                                                        const struct list *list, const void *key)
{
    if (*list->count > SCAN_LIMIT)
        return *place_of(profile, list, key);
    char *node = follow(list->head);
    while (node && memcmp(node + LINK_BYTES, key, list->key_bytes) != 0)
        node = follow(node);
    return node;
}

/* A new node is zeroed but for its key. Inlined, it compares keys of a known size. */
__attribute__((always_inline)) static inline void *
find_or_add(struct profile *profile, const struct list *list, const void *key)
{
    char *node = find(profile, list, key);
    if (node)
        return node;
    node = take(profile, list->node_bytes);
    memcpy(node + LINK_BYTES, key, list->key_bytes);
    if (*list->count == SCAN_LIMIT)
        for (char *old = follow(list->head); old; old = follow(old))
            *place_of(profile, list, old + LINK_BYTES) = old;
    if (++*list->count > SCAN_LIMIT)
        *place_of(profile, list, key) = node;
    memcpy(node, list->head, LINK_BYTES);
    memcpy(list->head, &node, LINK_BYTES);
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

struct profile_function *profile_inlined(struct profile *profile, struct profile_function *caller,
                                         struct profile_location location,
                                         const struct profile_name *name)
{
    const struct {
        struct profile_location location;
        const char *name;
    } key = {location, name->text};
    const struct list list = {&caller->inlined, &caller->inlined_count, sizeof *caller, sizeof key};
    struct profile_function *function = find_or_add(profile, &list, &key);
    function->caller = caller;
    return function;
}

struct profile_record *profile_record(struct profile *profile, struct profile_function *function,
                                      struct profile_location location)
{
    const struct list list = {&function->records, &function->record_count,
                              sizeof(struct profile_record), sizeof location};
    return find_or_add(profile, &list, &location);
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

struct profile_target *profile_target(struct profile *profile, struct profile_record *record,
                                      const struct profile_name *name)
{
    const char *key = name->text;
    const struct list list = {&record->targets, &record->target_count,
                              sizeof(struct profile_target), sizeof key};
    return find_or_add(profile, &list, &key);
}

struct profile_function *profile_walk(const struct profile_function *function)
{
    if (function->inlined)
        return function->inlined;
    while (function->caller && !function->next)
        function = function->caller;
    return function->caller ? function->next : NULL;
}
