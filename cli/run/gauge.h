/* Takes samples of a whole tree: its memory, counts, totals and network traffic. */
#ifndef CLI_RUN_GAUGE_H
#define CLI_RUN_GAUGE_H

#include "cli/run/allowance.h"
#include "cli/run/notices.h"
#include "cli/run/tree.h"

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
