#include "client-lib/src/api/lifetime.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "client-lib/src/api/event.h"
#include "client-lib/src/api/helper.h"
#include "client-lib/src/api/thread.h"
#include "client-lib/src/host/proc.h"
#include "client-lib/src/memo/memo.h"
#include "client-lib/src/session/definitions.h"
#include "client-lib/src/session/phase.h"
#include "client-lib/src/session/session.h"
#include "client-lib/src/session/usage.h"

/* Weak, so that a program without a dynamic loader need not link one. */
#pragma weak dladdr
#pragma weak dlopen

static int prepare_error;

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
    thread_after_fork();
    arena_close(&session.arena);
    definitions_after_fork();
    descriptor_after_fork();
    event_after_fork();
    hello_after_fork();
    memo_after_fork(true);
    phase_after_fork();
    STORE(session.forked, false);
    if (LOAD(session.state) == SESSION_RUNNING)
        STORE(session.state, SESSION_NEW);
}

/* Other threads may have held any lock, and they do not exist here. */
static void in_child(void)
{
    int saved_errno = errno;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_init(&session.lock, NULL);
    pthread_mutex_init(&session.journal.lock, NULL);
    STORE(session.opened, false);
    descriptor_close(&session.link.socket);
    helper_after_fork();
    proc_after_fork();
    usage_after_fork();
    if (guard_inside() || thread_interrupted()) {
        /* A signal handler forked. The call that it interrupted needs somewhere to finish. */
        session_switch_off();
        memo_after_fork(false);
        arena_disown(&session.arena);
    } else {
        start_afresh();
    }
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

#ifdef __GLIBC__
static void at_exit(int status, void *unused)
{
    (void)unused;
    session_stop(SHARED_EXITED, status & 0xff);
}

static int watch_exit(void)
{
    return on_exit(at_exit, NULL);
}
#else
static void at_exit(void)
{
    session_stop(SHARED_EXITED, -1);
}

static int watch_exit(void)
{
    return atexit(at_exit);
}
#endif

static void prepare_once(void)
{
    prepare_error = thread_prepare();
    if (!prepare_error)
        prepare_error = -pthread_atfork(before_fork, NULL, in_child);
    if (!prepare_error && watch_exit() != 0)
        prepare_error = -ENOMEM;
}

int host_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_once);
    return prepare_error;
}

/* The helper and the handlers outlive a dlclose, so a plugin that holds this code must stay. */
static void pin_module(void)
{
    Dl_info module;
    Dl_info program;
    if (!dladdr || !dlopen || !dladdr(&prepare_error, &module))
        return;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the address as a number */
    if (dladdr((void *)getauxval(AT_PHDR), &program) && program.dli_fbase == module.dli_fbase)
        return;
    dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

/* Exit handlers run in reverse, so registering early puts ours after the host's. */
__attribute__((constructor(101))) static void on_load(void)
{
    int saved_errno = errno;
    pin_module();
    session_prepare();
    /* The session stays new, so that millimon_start still succeeds, and can say why it is off. */
    if (settings_flag("MILLIMON_DISABLE"))
        __atomic_store_n(&millimon_off, 1, __ATOMIC_RELAXED);
    errno = saved_errno;
}
