/* Mutual exclusion that a signal handler cannot turn into a hang by exit or siglongjmp. */
#ifndef CLIENT_HOST_LOCK_H
#define CLIENT_HOST_LOCK_H

#include <pthread.h>

#include "client-lib/src/host/signals.h"

/* No handler runs on the holder's thread, at the price of two system calls. All zero is free. */
struct lock {
    pthread_mutex_t mutex;
    sigset_t previous;
};

void lock_take(struct lock *lock);
bool lock_try(struct lock *lock);
void lock_release(struct lock *lock);

/* Whether this thread holds any. Only a fault's handler can find that it does. */
bool lock_any_held(void);

/* For the calls that cannot pay that. Its holder may vanish, so waiters give up once it has not
 * changed hands for half a second, and from then on at once. All zero is free. */
struct latch {
    _Atomic uintptr_t owner; /* cleared with release; pairs with the next taker's acquire */
    _Atomic uint32_t turns;  /* signs of progress */
    _Atomic uint32_t stuck;  /* `turns` plus one, when a waiter gave up */
    _Atomic bool slow;
};

bool latch_take(struct latch *latch);
bool latch_try(struct latch *latch);
bool latch_is_own(const struct latch *latch);
void latch_release(struct latch *latch);

/* Waiters do not give up on a slow holder, which must therefore hold its signals. */
void latch_set_slow(struct latch *latch, bool slow);

#endif
