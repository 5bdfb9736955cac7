/* One attempt at starting this user's daemon. */
#ifndef CLI_CLIENT_LAUNCH_H
#define CLI_CLIENT_LAUNCH_H

#include <stdbool.h>
#include <stdint.h>

#include "cli/client/daemon.h"

/* Appended to the socket's path: the daemon's standard error. */
#define LAUNCH_LOG_SUFFIX ".log"

/* Starts millimond on address->socket, detached, and waits until it serves or gives up. Returns 0,
 * or a negative errno with the cause in address->error: -EADDRINUSE if it could not have the
 * default port, -EBUSY if another daemon holds the state folder or the socket. */
int launch_daemon(struct daemon_address *address, bool any_port, int64_t deadline_ms);

#endif
