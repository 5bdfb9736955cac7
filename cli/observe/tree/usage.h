/* Takes samples of a whole tree: its memory, counts, totals and network traffic. */
#ifndef CLI_OBSERVE_TREE_USAGE_H
#define CLI_OBSERVE_TREE_USAGE_H

#include "cli/observe/allowance.h"
#include "cli/observe/diagnostics.h"
#include "cli/observe/tree/tree.h"

struct gauge {
    struct tree *tree;
    struct notices *notices;
    struct allowance pss_allowance;
    unsigned pss_generation;
    int network_fd;
    int64_t network_last[NETWORK_FIELDS], network_total[NETWORK_FIELDS];
    bool has_io;
};

void gauge_open(struct gauge *gauge, struct tree *tree, struct notices *notices, int64_t now_ns);
void gauge_close(struct gauge *gauge);

/* Call it after a scan. Memory is left out if no process has any. */
struct sample gauge_sample(struct gauge *gauge, int64_t now_ns);

#endif
