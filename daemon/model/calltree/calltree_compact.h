/* Keeps the weights of a call tree few, by widening old slices and folding owners. No amount leaves
 * its node or its kind. */
#ifndef MODEL_CALLTREE_CALLTREE_COMPACT_H
#define MODEL_CALLTREE_CALLTREE_COMPACT_H

#include "daemon/model/calltree/calltree.h"

enum {
    CALLTREE_RECENT_S = 60, /* slices are single seconds for this long before the latest */
    CALLTREE_MAX_WEIGHTS = 1 << 17,
};

/* Widens slices to half their age. While more than `most` weights remain it gives up more,
 * until at worst each node has a few of each kind. */
void calltree_compact(struct calltree *tree, size_t most);

/* Adds up equal weights among those that have not been saved. */
void calltree_compact_news(struct calltree *tree);

#endif
