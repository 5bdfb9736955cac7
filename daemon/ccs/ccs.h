/* Charm++'s client-server interface, as far as its live summary goes: a TCP connection brings one
 * request and takes one reply. */
#ifndef CCS_CCS_H
#define CCS_CCS_H

#include <uv.h>

#include "daemon/model/jobs/model.h"

struct ccs;

/* Takes a listening socket. Returns 0 or a negative errno; either way, stop *out later. */
int ccs_start(uv_loop_t *loop, struct model *model, int listen_fd, struct ccs **out);

/* It frees itself as the loop runs on. */
void ccs_stop(struct ccs *ccs);

size_t ccs_connections(const struct ccs *ccs);

#endif
