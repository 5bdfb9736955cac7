/* A selection of the weights of a call tree, summed by node, by function, by line and so on. */
#ifndef MODEL_CALLTREE_CALLTREE_VIEW_H
#define MODEL_CALLTREE_CALLTREE_VIEW_H

#include "daemon/model/calltree/calltree.h"

/* Beside an enum weight_kind: the bytes that are held at the end of the range, and at the highest
 * peak until then. */
enum { CALLTREE_HEAP = WEIGHT_KINDS, CALLTREE_HEAP_PEAK };

/* Zeroed, it is all CPU samples. */
struct calltree_selection {
    unsigned kind;
    int64_t since_ms, until_ms; /* until_ms is left out; 0: no end */
    uint32_t process;           /* 0: all */
    uint16_t thread;            /* of that process; 0: all */
    const uint32_t *fellows;    /* more processes than that, in rising order */
    size_t fellow_count;
    bool keeps_abandoned; /* a process's heap counts after its end too */
};

struct calltree_view {
    const struct calltree *tree;
    uint64_t *self;    /* for each node, the amount of the stacks that ended there */
    uint64_t *beneath; /* and of those that passed through it, or ended there */
    uint64_t *calls;   /* and its WEIGHT_CALLS, of the same range and owner */
    uint64_t total;
    uint64_t truncated;         /* the part of that which a limit cut short */
    uint64_t unplaced;          /* and cut down to the root */
    uint64_t unattributed;      /* left out, though it may be the owner's: owners were folded */
    int64_t since_ms, until_ms; /* the range that it covers, which is one of whole slices */
    bool saturated;
};

/* The view is good until the tree changes. */
void calltree_view_build(struct calltree_view *view, const struct calltree *tree,
                         struct calltree_selection selection);
void calltree_view_free(struct calltree_view *view);

struct calltree_group {
    uint32_t number; /* from 0 in order of first nodes; it stays when the list is sorted */
    uint32_t node;   /* the first */
    uint32_t owner;  /* a group, as its kind says; or INTERN_NONE */
    const char *function;
    uint64_t self, calls;
    uint64_t total; /* a stack that passes through the group several times counts once */
};

struct calltree_groups {
    struct calltree_group *list;
    size_t count;
    uint32_t *of_node; /* each node's group number, or INTERN_NONE */
};

/* Functions go by their labels, so a constructor's variants are one. */
enum calltree_grouping {
    GROUP_FUNCTIONS,
    GROUP_LINES,
    GROUP_PATHS,   /* by function and its callers' functions. Owned by the caller's path */
    GROUP_TARGETS, /* callees, by function and the caller's group of `within`, which owns them */
};

/* The groups point into the tree. `within` is NULL unless the kind asks for it. */
void calltree_groups_build(struct calltree_groups *groups, const struct calltree_view *view,
                           enum calltree_grouping kind, const struct calltree_groups *within);
void calltree_groups_free(struct calltree_groups *groups);

/* For a list that was cut short: numbers its groups by their places in it, and leaves the other
 * groups' nodes without one. Only for kinds that are not owned by their own kind. */
void calltree_groups_narrow(struct calltree_groups *groups, const struct calltree_view *view);

#endif
