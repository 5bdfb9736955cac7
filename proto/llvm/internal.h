/* What the files of this library share. */
#ifndef PROTO_LLVM_INTERNAL_H
#define PROTO_LLVM_INTERNAL_H

#include <string.h>

#include "proto/llvm/arena.h"
#include "proto/llvm/index.h"
#include "proto/llvm/profile.h"

/* A profile holds each name once, so equal names have equal addresses. */
struct profile_name {
    struct profile_function *function; /* the one of this name that is not inlined, if any */
    size_t length;
    size_t target_line; /* for the reader: the last line that had it as a target */
    char text[];
};

struct profile {
    struct profile_arena arena;
    struct profile_index names, nodes;
    struct profile_function *functions;
    bool has_contexts, has_checksums;
};

/* Like the public functions, with names taken as they are. */
struct profile_name *profile_name(struct profile *profile, const char *text, size_t length);
struct profile_function *profile_named_function(struct profile *profile, struct profile_name *name);
struct profile_function *profile_named_inlined(struct profile *profile,
                                               struct profile_function *caller,
                                               struct profile_location location,
                                               const struct profile_name *name);
int profile_add_named_target(struct profile *profile, struct profile_record *record,
                             const struct profile_name *name, uint64_t count, uint64_t weight);

static inline uint64_t profile_location_rank(struct profile_location location)
{
    return (uint64_t)location.offset << 32 | location.discriminator;
}

/* Every node starts with its `next`, so one piece of code can serve the three kinds of list. A
 * link is a node, or the address of a list's head. */
_Static_assert(offsetof(struct profile_function, next) == 0, "a function is a link");
_Static_assert(offsetof(struct profile_record, next) == 0, "a record is a link");
_Static_assert(offsetof(struct profile_target, next) == 0, "a target is a link");

static inline void *profile_link_get(const void *link)
{
    void *node;
    memcpy(&node, link, sizeof node);
    return node;
}

static inline void profile_link_set(void *link, void *node)
{
    memcpy(link, &node, sizeof node);
}

#endif
