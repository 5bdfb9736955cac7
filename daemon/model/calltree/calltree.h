/* A call tree: a node for each place under each chain of callers, and weights that say how much of
 * some kind was spent at a node, by whom and when. It starts zeroed, and knows nothing of jobs. */
#ifndef MODEL_CALLTREE_CALLTREE_H
#define MODEL_CALLTREE_CALLTREE_H

#include "common/intern.h"
#include "proto/frames/diagnosis.h"

#define CALLTREE_ROOT INTERN_NONE

enum {
    CALLTREE_MAX_NAME_BYTES = 4 << 20, /* for functions and files, and as much again for labels */
    /* What has no fixed size counts as a name for each this many bytes, about one's cost. */
    BYTES_PER_NAME = 128,
    CALLTREE_RECENT_S = 60, /* slices are single seconds for this long before the latest */
    CALLTREE_MAX_WEIGHTS = 1 << 17,
};

/* Beside those of a frame's call: the place is a named region, not a function. */
enum { CALLTREE_REGION = 4, CALLTREE_FLAGS = CALL_FLAGS | CALLTREE_REGION };

/* Hashed as it lies, so it must have no padding. */
struct calltree_place {
    uint32_t parent;                                  /* an earlier node, or CALLTREE_ROOT */
    uint32_t function, file;                          /* numbers of names */
    uint32_t line, line_offset, discriminator, flags; /* as in struct frame_call */
};

struct calltree_node {
    struct calltree_place place;
    uint32_t depth; /* 1 for a child of the root */
};

/* A slice of time ends with the second `last_s`, and starts there with the low `shift` bits
 * cleared. So with this shift it reaches back to the beginning. */
enum { CALLTREE_ALL_THE_PAST = 32 };

/* All before the amount is hashed as it lies. Weights that agree in that add up. */
struct calltree_weight {
    uint32_t node; /* where the stack ended, or CALLTREE_ROOT */
    uint32_t last_s;
    uint32_t process; /* the caller's numbers for the owner; 0: not known, or no longer */
    uint16_t thread;
    uint8_t shift;
    uint8_t kind : 7; /* an enum weight_kind */
    uint8_t cut : 1;  /* a limit cut the stack short */
    uint64_t amount;
};

struct calltree_counts {
    size_t names, labelled, nodes, weights;
};

struct calltree {
    struct intern names, places;
    struct calltree_node *nodes; /* one for each of the places */
    uint32_t *labels;   /* for each name, the one that people read: its own, or its first label */
    uint32_t *labelled; /* the names with another, in the order that they got it */
    uint32_t labelled_count;
    size_t name_bytes, label_bytes; /* of all names, and of those that came as labels */
    size_t cost;                    /* in names: one for each node, and each name by its size */
    size_t thinned_cost;            /* what the last thinning left of that */

    struct calltree_weight *weights; /* in order of arrival */
    size_t weight_count;
    size_t compacted_count; /* what the last compaction left of them */
    size_t weight_cost;     /* in names, beside `cost`: what calltree_record has charged for them */
    uint32_t latest_s;
    bool saturated; /* an amount stopped at 2^64-1 */

    struct calltree_counts saved; /* how much of each list has been; the rest is news */
    bool renumbered;              /* since the last save, so the next one replaces it */
};

/* The name's number. A new one must be clean text. */
uint32_t calltree_add_name(struct calltree *tree, const void *name, size_t size, bool is_label);

/* Does nothing to a name that has a label. */
void calltree_add_label(struct calltree *tree, uint32_t name, uint32_t label);

/* The node of a place, whose parent and names exist. */
uint32_t calltree_add_node(struct calltree *tree, const struct calltree_place *place);

/* Appends it, unless its amount is 0. */
void calltree_add_weight(struct calltree *tree, struct calltree_weight weight);

/* Widens slices to half their age. While more than `most` weights remain it gives up more,
 * until at worst each node has a few of each kind. No amount leaves its node or its kind. */
void calltree_compact(struct calltree *tree, size_t most);

/* Adds up equal weights among those that have not been saved. */
void calltree_compact_news(struct calltree *tree);

/* For a stack that could be followed only as far as `node`. */
void calltree_cut(struct calltree_weight *weight, uint32_t node);

/* When a weight's slice starts. */
int64_t calltree_start_ms(const struct calltree_weight *weight);

/* The second of the slices that a time lies in. */
uint32_t calltree_second(int64_t time_ms);

/* Leaves it empty. */
void calltree_free(struct calltree *tree);

/* Stops at 2^64-1, and returns true if it had to. */
static inline bool count_add(uint64_t *count, uint64_t weight)
{
    bool saturated = __builtin_add_overflow(*count, weight, count);
    if (saturated)
        *count = UINT64_MAX;
    return saturated;
}

#endif
