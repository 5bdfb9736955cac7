/* Gives a forked child a recording of its own. */
#ifndef CLIENT_API_FORK_H
#define CLIENT_API_FORK_H

#include "client-lib/src/host/common.h"

/* Once in the life of a program. Returns 0 or a negative errno. */
int fork_watch(void);

/* Does the fork handlers' work in a child of _Fork or clone, where none ran. `place` is the call's
 * STACK_PLACE. False: only the thread that forked can, so drop the call. */
bool fork_catch_up(uintptr_t place);

#endif
