#include "client-lib/src/host/lock.h"

#include "client-lib/src/host/clock.h"
#include "client-lib/src/host/descriptor.h"

enum { SPINS = 200, SHORTEST_NAP_NS = 10000, PATIENCE_NS = 500000000 };

static THREAD_LOCAL unsigned locks_held; /* its address stands for the thread */

static bool take_with(struct lock *lock, int (*take)(pthread_mutex_t *))
{
    sigset_t previous;
    signals_hold(&previous);
    bool taken = take(&lock->mutex) == 0;
    locks_held += taken;
    if (taken)
        lock->previous = previous;
    else
        signals_release(&previous);
    return taken;
}

void lock_take(struct lock *lock)
{
    take_with(lock, pthread_mutex_lock);
}

bool lock_try(struct lock *lock)
{
    return take_with(lock, pthread_mutex_trylock);
}

void lock_release(struct lock *lock)
{
    sigset_t previous = lock->previous;
    pthread_mutex_unlock(&lock->mutex);
    locks_held--;
    signals_release(&previous);
}

bool lock_any_held(void)
{
    return locks_held > 0;
}

bool latch_try(struct latch *latch)
{
    return !LOAD(latch->owner) &&
           atomic_compare_exchange_strong(&latch->owner, &(uintptr_t){0}, (uintptr_t)&locks_held);
}

bool latch_is_own(const struct latch *latch)
{
    return LOAD(latch->owner) == (uintptr_t)&locks_held;
}

bool latch_take(struct latch *latch)
{
    for (int64_t waited_ns = 0;;) {
        for (int i = 0; i < SPINS; i++)
            if (LIKELY(latch_try(latch)))
                return true;
        uint32_t turns = LOAD(latch->turns);
        if (latch_is_own(latch) || LOAD(latch->stuck) == turns + 1)
            return false;
        /* Naps grow, so that many waiters leave a preempted holder the CPU. */
        int64_t nap_ns = SHORTEST_NAP_NS + waited_ns / 4, before_ns = clock_now_ns();
        descriptor_wait(0, 0, nap_ns);
        waited_ns += min_i64(clock_now_ns() - before_ns, nap_ns); /* it may have been stopped */
        if (LOAD(latch->turns) != turns)
            waited_ns = 0;
        else if (waited_ns > PATIENCE_NS && LOAD(latch->slow))
            waited_ns = PATIENCE_NS / 4;
        else if (waited_ns > PATIENCE_NS)
            STORE(latch->stuck, turns + 1);
    }
}

void latch_set_slow(struct latch *latch, bool slow)
{
    STORE(latch->turns, LOAD(latch->turns) + 1);
    STORE(latch->slow, slow);
}

void latch_release(struct latch *latch)
{
    latch_set_slow(latch, false);
    STORE_RELEASE(latch->owner, 0);
}
