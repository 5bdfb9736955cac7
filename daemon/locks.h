/* The locks that keep a second daemon from a socket and from a state folder. Each holds a note of
 * who has it, by which a client finds this daemon or starts its successor; see
 * proto/sender/paths.h.
 */
#ifndef DAEMON_LOCKS_H
#define DAEMON_LOCKS_H

#include <limits.h>
#include <stdbool.h>

#include "proto/sender/paths.h"

struct lock {
    const char *what, *suffix; /* the name of the thing guarded, and what follows its path */
    char stem[PATH_MAX];       /* that path; empty until the lock is first taken */
    int fd;
    char error[2 * PATH_MAX];
};

#define LOCK_OF_STATE ((struct lock){"state folder", "/lock", .fd = -1})
#define LOCK_OF_SOCKET ((struct lock){"socket", PATHS_LOCK_SUFFIX, .fd = -1})

/* Holds it until the process ends, and makes its folder. Call it again in case the file has been
 * deleted. False comes with `error`. */
bool lock_take(struct lock *lock);

/* Writes the note of a lock, if it is held. */
void lock_sign(const struct lock *lock, bool is_on_demand, const char *partner);

#endif
