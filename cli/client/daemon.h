/* Finding the daemon, or starting this user's own. */
#ifndef CLI_CLIENT_DAEMON_H
#define CLI_CLIENT_DAEMON_H

#include <stddef.h>
#include <sys/types.h>

#include "cli/terminal/complain.h"
#include "proto/sender/paths.h"

struct daemon_address {
    char socket[PATHS_SOCKET_BYTES]; /* for frames; HTTP is beside it */
    char error[CAUSE_BYTES];         /* the cause, after a failure */
};

/* Looks where the library would. If no daemon answers, starts one that outlives this process and
 * is no child of it, so call this before becoming a subreaper. Many callers at once share one.
 * Prints nothing, and takes a few seconds at most. Returns 0 or a negative errno. */
int daemon_ensure(struct daemon_address *address);

/* Only looks. -ENOENT means that none runs, and then `socket` is where one would be started. A
 * daemon that is stopped counts as found. */
int daemon_find(struct daemon_address *address);

/* Who listens on a socket; the pid is 0 if it is in another namespace. Never blocks: -EAGAIN is a
 * full backlog. */
int daemon_identify(const char *socket_path, pid_t *pid, uid_t *uid);

#endif
