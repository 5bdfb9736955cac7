/* A signal handler may call the library, and may never return to a call that it interrupted. */
#ifndef CLIENT_HOST_SIGNALS_H
#define CLIENT_HOST_SIGNALS_H

#include <signal.h>

#include "client-lib/src/host/common.h"

/* Delays this thread's signals, except those of faults, which cannot wait. */
void signals_hold(sigset_t *previous);
void signals_release(const sigset_t *previous);

/* True if an unfinished call at the STACK_PLACE `then` is gone for certain, as seen from `now`. */
bool signals_jumped(uintptr_t then, uintptr_t now);

/* False if this thread is for certain in no handler. It makes many system calls. */
bool signals_may_be_handling(void);

#endif
