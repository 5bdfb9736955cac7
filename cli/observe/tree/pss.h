/* Keeps the processes' readings of pss and swap true, within a budget, or else drops them. */
#ifndef CLI_OBSERVE_TREE_PSS_H
#define CLI_OBSERVE_TREE_PSS_H

#include "cli/observe/tree/tree.h"

struct pss {
    struct budget budget;
    unsigned generation; /* the tree's, when all readings were last dropped */
    int64_t drift_kb;    /* of readings that have been replaced while others were kept */
};

void pss_open(struct pss *pss, int64_t now_ns);

/* Call it once the levels are read. False if some are left without a reading, to save its cost. */
bool pss_update(struct pss *pss, struct tree *tree, int64_t now_ns);

#endif
