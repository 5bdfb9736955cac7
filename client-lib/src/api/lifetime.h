/* Starts the recording at its first use, and stops it at exit. */
#ifndef CLIENT_API_LIFETIME_H
#define CLIENT_API_LIFETIME_H

#include "client-lib/src/session/session.h"

/* The ways into a call, whose STACK_PLACE is `place`. False: drop it. True: end with guard_leave.
 * The first is for calls that may precede millimon_start; the second starts the session. */
bool lifetime_guard(uintptr_t place);
bool lifetime_enter(uintptr_t place);

#endif
