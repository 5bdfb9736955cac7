/* The user at the other end of a connection. */
#ifndef DAEMON_PEER_H
#define DAEMON_PEER_H

#include "daemon/model/jobs/model.h"

#define PEER_UNKNOWN UINT32_MAX /* no user has it */

/* Asks the kernel who made a TCP connection from this machine. Returns 0 or a negative errno. The
 * uid is PEER_UNKNOWN after a failure, and if the peer has closed its end. */
int peer_find_uid(int fd, uint32_t *uid);

/* Root and the daemon's user see everything; others their own, and what no token guards. */
struct view peer_view(const struct model *model, uint32_t uid);

#endif
