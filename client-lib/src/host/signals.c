#include "client-lib/src/host/signals.h"

#include <errno.h>

static bool is_fault(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL ||
           number == SIGTRAP || number == SIGSYS;
}

void signals_hold(sigset_t *previous)
{
    sigset_t held;
    sigfillset(&held);
    for (int number = 1; number <= SIGSYS; number++)
        if (is_fault(number))
            sigdelset(&held, number);
    pthread_sigmask(SIG_BLOCK, &held, previous);
}

void signals_release(const sigset_t *previous)
{
    pthread_sigmask(SIG_SETMASK, previous, NULL);
}

/* A handler runs below the call that it interrupts, unless it has a stack of its own. */
bool signals_jumped(uintptr_t then, uintptr_t now)
{
    stack_t stack;
    return now >= then && sigaltstack(NULL, &stack) == 0 && !(stack.ss_flags & SS_ONSTACK);
}

/* The kernel blocks a signal while its handler runs, unless it was told not to. */
bool signals_may_be_handling(void)
{
    int saved_errno = errno;
    sigset_t blocked;
    bool handling = pthread_sigmask(SIG_BLOCK, NULL, &blocked) != 0 || !sigisemptyset(&blocked);
    struct sigaction action;
    for (int number = 1; number < NSIG && !handling; number++)
        handling = !is_fault(number) && sigaction(number, NULL, &action) == 0 &&
                   (action.sa_flags & SA_NODEFER);
    errno = saved_errno;
    return handling;
}
