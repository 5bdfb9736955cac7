#include "client-lib/src/host/guard.h"

#include <errno.h>
#include <pthread.h>

static THREAD_LOCAL volatile struct {
    uintptr_t place;
    int saved_errno;
    int cancel_state;
} guard;

void guard_enter(uintptr_t place)
{
    guard.place = place;
    guard.saved_errno = errno;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, (int *)&guard.cancel_state);
}

void guard_leave(void)
{
    int cancel_state = guard.cancel_state;
    errno = guard.saved_errno;
    guard.place = 0;
    pthread_setcancelstate(cancel_state, NULL);
}

uintptr_t guard_place(void)
{
    return guard.place;
}
