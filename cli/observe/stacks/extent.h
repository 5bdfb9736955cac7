/* Ranges of addresses that lie apart, in a tree of tsearch. A tree starts as NULL. */
#ifndef CLI_OBSERVE_STACKS_EXTENT_H
#define CLI_OBSERVE_STACKS_EXTENT_H

#include <search.h>
#include <stdint.h>

#include "common/alloc.h"

/* The first member of whatever the tree holds. It is not empty. */
struct extent {
    uint64_t start, end;
};

static inline int extent_compare(const void *left, const void *right)
{
    const struct extent *a = left, *b = right;
    return a->end <= b->start ? -1 : a->start >= b->end;
}

/* One that overlaps the range, or NULL. */
static inline void *extent_find(void *const *tree, struct extent range)
{
    void **found = tfind(&range, tree, extent_compare);
    return found ? *found : NULL;
}

/* Likewise, and it leaves the tree. */
static inline void *extent_take(void **tree, struct extent range)
{
    void *found = extent_find(tree, range);
    if (found)
        tdelete(found, tree, extent_compare);
    return found;
}

/* It overlaps none. */
static inline void extent_add(void **tree, struct extent *extent)
{
    alloc_checked(tsearch(extent, tree, extent_compare));
}

#endif
