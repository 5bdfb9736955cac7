#include "daemon/model/events/rollup.h"

#include <stdlib.h>

#include "common/alloc.h"
#include "daemon/model/events/chunk.h"

/* Up to this many get no node, which keeps the tree to a fraction of the chunks' own size. */
enum { LEAF_CHUNKS = 8 };

/* Every level takes at least one bit of a number, so no recursion here is deeper than 64. */
/* NOLINTBEGIN(misc-no-recursion) */

struct rollup {
    uint64_t split;           /* chunks that start before this are in the first half */
    struct rollup *halves[2]; /* NULL: a leaf */
    bool current;             /* otherwise the fields below mean nothing */
    size_t first_half_count;
    struct rollup_part parts[2]; /* of the halves, so that a walk need not touch one to pass it */
    struct bytes digest;
};

/* A node or a leaf, with its chunks. */
struct branch {
    const struct rollup *node;
    struct chunk *const *chunks;
    size_t count;
};

void rollup_free(struct rollup *rollup)
{
    if (!rollup)
        return;
    rollup_free(rollup->halves[0]);
    rollup_free(rollup->halves[1]);
    bytes_free(&rollup->digest);
    free(rollup);
}

void rollup_outdate(struct rollup *rollup, uint64_t first)
{
    for (; rollup; rollup = rollup->halves[first >= rollup->split])
        rollup->current = false;
}

static struct branch first_half(struct branch branch)
{
    return (struct branch){branch.node->halves[0], branch.chunks, branch.node->first_half_count};
}

static struct branch second_half(struct branch branch)
{
    size_t before = branch.node->first_half_count;
    return (struct branch){branch.node->halves[1], branch.chunks + before, branch.count - before};
}

static void merge_encoded(struct digest *digest, const struct bytes *encoded)
{
    struct reader in = reader_of(encoded->data, encoded->size);
    struct digest later;
    digest_decode(&in, &later);
    digest_merge(digest, &later);
}

static void merge_from(struct branch branch, size_t from, struct digest *digest)
{
    if (!branch.node) {
        for (size_t i = from; i < branch.count; i++)
            merge_encoded(digest, &branch.chunks[i]->digest);
    } else if (from == 0 && branch.node->current) {
        merge_encoded(digest, &branch.node->digest);
    } else {
        size_t before = branch.node->first_half_count;
        if (from < before)
            merge_from(first_half(branch), from, digest);
        merge_from(second_half(branch), from < before ? 0 : from - before, digest);
    }
}

void rollup_join(struct rollup_part *part, const struct rollup_part *later)
{
    if (!part->largest) {
        *part = *later;
        return;
    }
    part->last = later->last;
    part->last_start = later->last_start;
    if (later->largest_kb > part->largest_kb) {
        part->largest = later->largest;
        part->largest_kb = later->largest_kb;
    }
}

static void walk(struct branch branch, rollup_visitor *visit, void *context)
{
    if (!branch.node) {
        for (size_t i = 0; i < branch.count; i++) {
            const struct chunk *chunk = branch.chunks[i];
            visit(context, &(struct rollup_part){chunk->first, chunk->last, chunk->first, chunk,
                                                 chunk->largest_kb});
        }
        return;
    }
    __builtin_prefetch(branch.node->halves[0]);
    __builtin_prefetch(branch.node->halves[1]);
    if (visit(context, &branch.node->parts[0]))
        walk(first_half(branch), visit, context);
    if (visit(context, &branch.node->parts[1]))
        walk(second_half(branch), visit, context);
}

static bool join_whole(void *context, const struct rollup_part *part)
{
    rollup_join(context, part);
    return false;
}

/* The roundest number that is above `low` and not above `high`. But the warm-up goes apart first,
 * so that the default fit is one node. */
static uint64_t split_between(uint64_t low, uint64_t high)
{
    if (low < EVENTS_LEAK_FROM && high >= EVENTS_LEAK_FROM)
        return EVENTS_LEAK_FROM;
    return high & ~(BIT(63 - (unsigned)__builtin_clzll(low ^ high)) - 1);
}

/* The node's halves are current. */
static void sum_halves(struct rollup *node, struct branch branch)
{
    struct digest digest = {0};
    merge_from(branch, 0, &digest);
    node->digest.size = 0;
    digest_encode(&node->digest, &digest);
    bytes_trim(&node->digest);
    node->parts[0] = node->parts[1] = (struct rollup_part){0};
    walk(first_half(branch), join_whole, &node->parts[0]);
    walk(second_half(branch), join_whole, &node->parts[1]);
    node->current = true;
}

/* Returns what takes the place of `node`, which may be NULL, over the chunks from `from` to `end`.
 */
static struct rollup *mend(struct rollup *node, const struct events *events, size_t from,
                           size_t end)
{
    if (node && node->current)
        return node;
    if (end - from <= LEAF_CHUNKS) {
        rollup_free(node);
        return NULL;
    }
    uint64_t split = split_between(events->chunks[from]->first, events->chunks[end - 1]->first);
    if (!node || node->split != split) {
        rollup_free(node);
        node = alloc_zeroed(1, sizeof *node);
        node->split = split;
    }
    size_t middle = chunk_search(events, split);
    middle += events->chunks[middle]->first < split;
    node->first_half_count = middle - from;
    node->halves[0] = mend(node->halves[0], events, from, middle);
    node->halves[1] = mend(node->halves[1], events, middle, end);
    sum_halves(node, (struct branch){node, events->chunks + from, end - from});
    return node;
}

/* NOLINTEND(misc-no-recursion) */

static struct branch whole_tree(struct events *events)
{
    events->rollup = mend(events->rollup, events, 0, events->chunk_count);
    return (struct branch){events->rollup, events->chunks, events->chunk_count};
}

void rollup_merge(struct events *events, size_t from, struct digest *digest)
{
    merge_from(whole_tree(events), from, digest);
}

void rollup_walk(struct events *events, rollup_visitor *visit, void *context)
{
    walk(whole_tree(events), visit, context);
}
