/* Takes samples of a whole tree: its memory, counts, totals and network traffic. */
#ifndef CLI_OBSERVE_TREE_USAGE_H
#define CLI_OBSERVE_TREE_USAGE_H

#include "cli/observe/tree/pss.h"
#include "cli/observe/uplink.h"

struct tree_usage {
    struct tree *tree;
    struct uplink *uplink;
    struct pss pss;
    int network_fd;
    int64_t network_last[NETWORK_FIELDS], network_total[NETWORK_FIELDS];
    bool has_io, has_network;
    int64_t asleep_ns;
    struct stretch {
        int64_t time_ns, awake_ns,
            unread_ns; /* the last is CPU time of threads that were not read */
    } last;            /* when the threads were last read */
};

void tree_usage_open(struct tree_usage *usage, struct tree *tree, struct uplink *uplink,
                     int64_t now_ns);

/* Call it after a scan. Memory is left out if no process has any. */
struct sample tree_usage_sample(struct tree_usage *usage, int64_t now_ns);

#endif
