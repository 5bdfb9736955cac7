#include "client-lib/src/host/guard.h"

#include <errno.h>
#include <pthread.h>

static THREAD_LOCAL volatile bool inside;

bool guard_enter(struct guard *guard)
{
    if (inside)
        return false;
    inside = true;
    guard->saved_errno = errno;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &guard->cancel_state);
    return true;
}

void guard_leave(const struct guard *guard)
{
    inside = false;
    pthread_setcancelstate(guard->cancel_state, NULL);
    errno = guard->saved_errno;
}

bool guard_inside(void)
{
    return inside;
}
