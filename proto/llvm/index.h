/* A hash table that only grows. It keeps its entries in one array, because a profile has millions
 * of nodes, each smaller than the handle that uthash would put in it. */
#ifndef PROTO_LLVM_INDEX_H
#define PROTO_LLVM_INDEX_H

#include <stddef.h>
#include <stdint.h>

struct profile_slot {
    uint64_t hash;
    const void *owner;
    void *node;
};

/* Starts zeroed. */
struct profile_index {
    struct profile_slot *slots;
    size_t count, capacity;
};

/* Makes room for more entries, so that adding them cannot fail. */
int profile_index_reserve(struct profile_index *index, size_t more);
void profile_index_add(struct profile_index *index, struct profile_slot entry);

/* Gives each node that has this hash and owner in turn, then NULL. `probes` starts at 0. */
void *profile_index_next(const struct profile_index *index, uint64_t hash, const void *owner,
                         size_t *probes);

void profile_index_clear(struct profile_index *index);

#endif
