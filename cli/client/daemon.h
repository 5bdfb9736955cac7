/* Finding the daemon, or starting one of this user's own. Nothing here prints, or takes more than
 * some seconds. Calls return 0 or a negative errno. */
#ifndef CLI_CLIENT_DAEMON_H
#define CLI_CLIENT_DAEMON_H

#include <limits.h>
#include <stdint.h>
#include <sys/types.h>

#include "cli/terminal/complain.h"
#include "proto/sender/paths.h"

struct daemon_address {
    char socket[PATHS_SOCKET_BYTES]; /* for frames; HTTP is beside it */
    char error[CAUSE_BYTES];         /* the cause of a failure, or why it is a spare */
    /* It stands in for the usual daemon, and has its history beside its socket. */
    bool is_spare;
    pid_t started; /* by the call, whether or not it serves yet; else 0 */
};

/* Only looks, where the library would. -ENOENT means that none runs, and then `socket` is where one
 * would be started. A daemon that is stopped counts as found. */
int daemon_find(struct daemon_address *address);

enum daemon_purpose {
    DAEMON_TO_ASK,    /* a spare will do if it has recorded something */
    DAEMON_TO_RECORD, /* a spare will do */
    DAEMON_TO_KEEP,   /* it must be seen to answer, and a spare may be anywhere */
};

/* Starts a daemon if none is found. Many callers at once share one. */
int daemon_ensure(struct daemon_address *address, enum daemon_purpose purpose);

/* What a daemon of this user says of itself in the lock beside its socket. */
struct daemon_note {
    char history[PATH_MAX]; /* its state folder */
    bool is_on_demand;
};

/* Leaves the note as it is, unless there is one. */
void daemon_read_note(const char *socket, struct daemon_note *note);

/* For a daemon that has gone from `address`: finds it where it has moved, or starts another on its
 * history. -EBUSY: it has yet to let go of that. */
int daemon_restart(struct daemon_address *address, const char *history, int64_t patience_ms);

/* Whether its HTTP socket gives a reply within some seconds. systemd accepts connections for a
 * service that cannot start. */
bool daemon_answers(const char *socket);

/* Who listens on a socket; the pid is 0 if it is in another namespace. Never blocks: -EAGAIN is a
 * full backlog. */
int daemon_identify(const char *socket_path, pid_t *pid, uid_t *uid);

#endif
