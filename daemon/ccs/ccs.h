/* Charm++'s client-server interface, as far as its live summary goes: a TCP connection brings one
 * request and takes one reply. */
#ifndef CCS_CCS_H
#define CCS_CCS_H

#include <uv.h>

#include "daemon/model/jobs/model.h"

struct ccs {
    struct model *model;
    int64_t drained_ms; /* as in Charm++, all clients and both formats drain the same bins */
    uv_tcp_t listener;
    size_t caller_count;
};

/* Serves a listening socket until the process ends. A failure is fatal. */
void ccs_start(struct ccs *ccs, uv_loop_t *loop, struct model *model, int listen_fd);

#endif
