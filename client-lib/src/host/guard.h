/* Brackets every stretch of the library that takes a lock or makes a system call. It keeps errno,
 * holds off cancellation, and remembers where on the stack the stretch began. */
#ifndef CLIENT_HOST_GUARD_H
#define CLIENT_HOST_GUARD_H

#include "client-lib/src/host/common.h"

/* `place` is the STACK_PLACE of a function that stays until guard_leave. Guards do not nest. */
void guard_enter(uintptr_t place);
void guard_leave(void);

/* 0 unless this thread is inside, or a signal handler jumped out. */
uintptr_t guard_place(void);

#endif
