/* A selection of the weights of a call tree, summed for each node. */
#ifndef MODEL_CALLTREE_CALLTREE_VIEW_H
#define MODEL_CALLTREE_CALLTREE_VIEW_H

#include "daemon/model/calltree/calltree.h"

/* Zeroed, it is all CPU samples. */
struct calltree_selection {
    enum calltree_kind kind;
    int64_t since_ms, until_ms; /* until_ms is left out; 0: no end */
    uint32_t process;           /* 0: all */
    uint16_t thread;            /* of that process; 0: all */
};

struct calltree_view {
    const struct calltree *tree;
    uint64_t *self;  /* for each node, the amount of the stacks that ended there */
    uint64_t *calls; /* and its CALLTREE_CALLS, of the same range and owner */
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

#endif
