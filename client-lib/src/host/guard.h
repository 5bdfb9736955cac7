/* Brackets every stretch of the library that takes a lock or makes a system call. It keeps errno,
 * holds off cancellation, and turns away a signal handler that interrupted such a stretch. */
#ifndef CLIENT_HOST_GUARD_H
#define CLIENT_HOST_GUARD_H

#include "client-lib/src/host/common.h"

struct guard {
    int saved_errno;
    int cancel_state;
};

/* Returns false if this thread is inside already; the call must then be dropped. */
bool guard_enter(struct guard *guard);
void guard_leave(const struct guard *guard);
bool guard_inside(void);

#endif
