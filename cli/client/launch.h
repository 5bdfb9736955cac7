/* One attempt at starting this user's daemon. */
#ifndef CLI_CLIENT_LAUNCH_H
#define CLI_CLIENT_LAUNCH_H

#include <stdbool.h>
#include <stdint.h>

#include "cli/terminal/text.h"

/* Appended to the socket's path: the daemon's standard error. */
#define LAUNCH_LOG_SUFFIX ".log"

/* Starts millimond on the socket, detached, and waits until it serves or gives up. Returns 0,
 * or a negative errno with the cause in `cause`: -EADDRINUSE if it could not have the
 * default port, -EBUSY if another daemon holds the state folder or the socket. */
int launch_daemon(const char *socket, bool any_port, int64_t deadline_ms, struct text *cause);

#endif
