/* Every node starts with its `next`, so one piece of code can serve the three kinds of list. A
 * link is a node, or the address of a list's head. */
#ifndef PROTO_LLVM_LINK_H
#define PROTO_LLVM_LINK_H

#include <string.h>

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
