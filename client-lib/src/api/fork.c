#include "client-lib/src/api/fork.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client-lib/src/host/proc.h"
#include "client-lib/src/memo/memo.h"
#include "client-lib/src/session/definitions.h"
#include "client-lib/src/session/phase.h"
#include "client-lib/src/session/pool.h"
#include "client-lib/src/session/session.h"
#include "client-lib/src/session/usage.h"

/* In a page that the kernel zeroes for every kind of child. It is set once the session is this
 * process's own, which pairs with the load in fork_catch_up. */
static _Atomic bool *_Atomic settled;

/* It takes no lock, so that a fork can never wait for the library. */
static void before_fork(void)
{
    int saved_errno = errno;
    hello_before_fork();
    atomic_store(&session.forked, true);
    if (atomic_load(&session.opened))
        STORE(session.header->forked, 1);
    errno = saved_errno;
}

static void start_afresh(void)
{
    pool_after_fork();
    arena_close(&session.arena);
    definitions_after_fork();
    descriptor_after_fork();
    hello_after_fork();
    memo_after_fork(true);
    phase_after_fork();
    STORE(session.wall_offset_given, false);
    STORE(session.stats_given, 0);
    STORE(session.forked, false);
    if (LOAD(session.state) == SESSION_RUNNING)
        STORE(session.state, SESSION_NEW);
}

/* Other threads may have held any lock, and they do not exist here. */
static void settle(uintptr_t place)
{
    int saved_errno = errno;
    sigset_t previous;
    signals_hold(&previous);
    STORE(session.opened, false);
    bool interrupted = session_interrupted(place) || pool_interrupted(place);
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_init(&session.lock.mutex, NULL);
    latch_release(&session.journal.latch);
    STORE(session.helper_running, false);
    descriptor_close(&session.link.socket);
    proc_after_fork();
    usage_after_fork();
    if (interrupted) {
        /* A signal handler forked. The call that it interrupted needs somewhere to finish. */
        session_switch_off();
        memo_after_fork(false);
        arena_disown(&session.arena);
    } else {
        start_afresh();
    }
    *settled = true;
    pthread_setcancelstate(cancel_state, NULL);
    signals_release(&previous);
    errno = saved_errno;
}

static void in_child(void)
{
    settle(STACK_PLACE);
}

int fork_watch(void)
{
    _Atomic bool *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return -errno;
    madvise((void *)page, 1, MADV_WIPEONFORK);
    *page = true;
    settled = page;
    return -pthread_atfork(before_fork, NULL, in_child);
}

bool fork_catch_up(uintptr_t place)
{
    if (LIKELY(!settled || *settled))
        return true;
    if (syscall(SYS_gettid) != getpid())
        return false;
    session.threadless = true;
    settle(place);
    return true;
}
