/* Starts the recording at its first use, gives a forked child its own, and stops it at exit. */
#ifndef CLIENT_API_LIFETIME_H
#define CLIENT_API_LIFETIME_H

#include "client-lib/src/session/session.h"

/* The ways into a call, whose STACK_PLACE is `place`. False: drop it. True: end with session_leave.
 * The first is for calls that may precede millimon_start; the second starts the session. */
bool lifetime_guard(uintptr_t place);
bool lifetime_enter(uintptr_t place);

/* Does the fork handlers' work in a child of _Fork or clone, where none ran. False: only the thread
 * that forked can, so drop the call. */
bool lifetime_catch_up(uintptr_t place);

#endif
