/* Starting a daemon that outlives this program, and takes nothing over from its job. */
#ifndef CLI_CLIENT_LAUNCH_H
#define CLI_CLIENT_LAUNCH_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "cli/terminal/complain.h"

struct launch {
    const char *socket;
    const char *history; /* NULL: where the environment says */
    /* Fail rather than pass on a limit on the address space that cannot be lifted. */
    bool needs_room;
    pid_t pid; /* afterwards, of the daemon or 0. It is a child of this program if that is a
                  subreaper */
};

/* Waits until it serves. Returns 0, or a negative errno with the cause, which is in the daemon's
 * own words if it exited. -EBUSY: another daemon holds the state folder or the socket. */
int launch_daemon(struct launch *launch, int64_t deadline_ms, char cause[CAUSE_BYTES]);

#endif
