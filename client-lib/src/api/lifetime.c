#include "client-lib/src/api/lifetime.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client-lib/src/host/log.h"
#include "client-lib/src/host/own_memory.h"
#include "client-lib/src/host/proc.h"
#include "client-lib/src/memo/memo.h"
#include "client-lib/src/session/definitions.h"
#include "client-lib/src/session/link.h"
#include "client-lib/src/session/observer.h"
#include "client-lib/src/session/pool.h"
#include "client-lib/src/session/snapshot.h"
#include "client-lib/src/session/track.h"

/* Weak, so that a program without a dynamic loader need not link one. */
#pragma weak dladdr
#pragma weak dlopen

#define STOP_TIMEOUT_NS (90 * NS_PER_MS) /* leaves a margin within the 100 ms promised */
#define STOP_MAX_MEASURE_NS (20 * NS_PER_MS)
/* The helper may take the reply that a flush waits for, so a flush looks again this often. */
#define FLUSH_POLL_NS (10 * NS_PER_MS)
#define PERIOD_NS (250 * NS_PER_MS) /* the helper's */
enum { PERIODS_PER_USAGE = 4 };

static pthread_once_t prepared = PTHREAD_ONCE_INIT;

/* In a page that the kernel zeroes for every kind of child. It is set once the session is this
 * process's own, which pairs with the load in lifetime_catch_up. */
static _Atomic bool *_Atomic settled;

/* It takes no lock, so that a fork can never wait for the library. */
static void before_fork(void)
{
    atomic_store(&session.own.forked, true);
    if (atomic_load(&session.opened))
        STORE(session.header->forked, 1);
}

static void draw_id(void)
{
    uint64_t words[] = {sampler_seed(), sampler_seed()};
    memcpy(session.hello.fixed.id, words, FRAME_ID_BYTES);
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
    session.own = (struct session_own){0};
    own_memory_after_fork();
    link_after_fork();
    proc_after_fork();
    memo_after_fork(!interrupted);
    if (interrupted) {
        /* A signal handler forked. The call that it interrupted needs somewhere to finish. */
        session_switch_off();
        arena_disown(&session.arena);
    } else {
        pool_after_fork();
        track_after_fork();
        arena_close(&session.arena);
        draw_id();
        atomic_compare_exchange_strong(&session.state, &(int){SESSION_RUNNING}, SESSION_NEW);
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

static int watch_forks(void)
{
    /* Now, so that a child of any kind and at any time inherits the family. */
    draw_id();
    memcpy(session.hello.fixed.family, session.hello.fixed.id, FRAME_ID_BYTES);
    _Atomic bool *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return -errno;
    madvise((void *)page, 1, MADV_WIPEONFORK);
    *page = true;
    settled = page;
    return -pthread_atfork(before_fork, NULL, in_child);
}

bool lifetime_catch_up(uintptr_t place)
{
    if (LIKELY(!settled || *settled))
        return true;
    if (syscall(SYS_gettid) != getpid())
        return false;
    session.threadless = true;
    settle(place);
    return true;
}

static void publish_end(enum shared_state how, int exit_code)
{
    struct shared_header *header = session.header;
    atomic_compare_exchange_strong(&header->stop_ns, &(int64_t){0}, clock_now_ns());
    if (how == SHARED_EXITED) {
        STORE(header->exit_code, exit_code);
        STORE_RELEASE(header->state, SHARED_EXITED);
    } else {
        atomic_compare_exchange_strong(&header->state, &(uint32_t){SHARED_RUNNING}, SHARED_STOPPED);
    }
}

static void end_last_event(void)
{
    track_end(true);
}

static void stop(enum shared_state how, int exit_code, uintptr_t place)
{
    /* A child of vfork shares its parent's session. */
    if (!lifetime_catch_up(place) || (session_opened() && session.pid != getpid()))
        return;
    int64_t deadline_ns = clock_now_ns() + STOP_TIMEOUT_NS;
    bool was_running = session_switch_off() == SESSION_RUNNING;
    if (!session_opened())
        return;
    if (how == SHARED_EXITED)
        session_abandon_call();
    /* A signal handler that interrupted the library must do without its locks. */
    if (!was_running || !session_guard(place)) {
        publish_end(how, exit_code);
        return;
    }
    sigset_t previous;
    signals_hold(&previous);
    end_last_event();
    memo_send_all(MEMO_FINAL);
    snapshot_record_phase(NULL, STOP_MAX_MEASURE_NS);
    snapshot_record_usage(STOP_MAX_MEASURE_NS);
    observer_tell_peak();
    publish_end(how, exit_code);
    signals_release(&previous);
    session_wake_helper();
    link_hand_over(deadline_ns);
    memo_write_all();
    session_leave();
}

void millimon_stop(void)
{
    stop(SHARED_STOPPED, 0, STACK_PLACE);
}

static void at_exit(int status, void *unused)
{
    (void)unused;
    stop(SHARED_EXITED, status & 0xff, STACK_PLACE);
}

static int fail(int error)
{
    STORE(session.failure, error);
    session_switch_off();
    return error;
}

static void prepare(void)
{
    int error = pool_watch_threads(end_last_event);
    if (!error)
        error = watch_forks();
    if (error || on_exit(at_exit, NULL) != 0)
        fail(error ? error : -ENOMEM);
}

/* The helper and the handlers outlive a dlclose, so a plugin that holds this code must stay. */
static void pin_module(void)
{
    Dl_info module;
    Dl_info program;
    if (!dladdr || !dlopen || !dladdr(&prepared, &module))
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
    pthread_once(&prepared, prepare);
    /* The session stays new, so that millimon_start still succeeds, and can say why it is off. */
    if (settings_flag("MILLIMON_DISABLE"))
        __atomic_store_n(&millimon_off, 1, __ATOMIC_RELAXED);
    errno = saved_errno;
}

bool lifetime_guard(uintptr_t place)
{
    if (!lifetime_catch_up(place) || !session_guard(place))
        return false;
    /* Another module's constructor may call the library before its own has run. */
    if (UNLIKELY(!session_running()))
        pthread_once(&prepared, prepare);
    return true;
}

static void serve_until(int64_t deadline_ns)
{
    for (int64_t now_ns = clock_now_ns(); now_ns < deadline_ns; now_ns = clock_now_ns()) {
        uint32_t seen_wakes = atomic_load(&session.wakes);
        if (!session_running())
            return;
        STORE(session.header->heartbeat_ns, now_ns);
        enum link_state state = link_step(LINK_UNLESS_BUSY);
        if (state == LINK_MORE || state == LINK_FULL)
            link_wait(state, deadline_ns - clock_now_ns());
        else /* a negative timeout is refused, which is as good */
            syscall(SYS_futex, &session.wakes, (long)FUTEX_WAIT_PRIVATE, (long)seen_wakes,
                    (long[]){0, (long)(deadline_ns - clock_now_ns())}, NULL, 0L);
    }
}

/* The library's one thread streams the journal, reconnects, and records usage each second. It ends
 * by itself when the session stops. */
static void *run_helper(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL); /* the host may send itself even a fault's signal */
    prctl(PR_SET_NAME, LIBRARY_HELPER_NAME);
    session_guard(STACK_PLACE);
    int64_t deadline_ns = clock_now_ns();
    for (unsigned period = 1;; period++) {
        int64_t now_ns = clock_now_ns();
        deadline_ns = (now_ns - deadline_ns < PERIOD_NS ? deadline_ns : now_ns) + PERIOD_NS;
        serve_until(deadline_ns);
        /* After main's pthread_exit, the process ends only when its last thread does. */
        if (!session_running() || proc_only_helpers_remain())
            break;
        memo_tick();
        observer_tell_peak();
        if (period % PERIODS_PER_USAGE == 0)
            snapshot_record_usage(INT64_MAX);
        if (period % PERIODS_PER_USAGE == 1)
            pool_refresh_names();
    }
    STORE(session.own.helper_running, false);
    session_leave();
    return unused;
}

/* libc keeps an ended thread's stack for the next, in a forked child too. */
static void count_helper_stack(void)
{
    static bool is_counted;
    pthread_attr_t defaults;
    size_t size = 0;
    if (is_counted || pthread_getattr_default_np(&defaults) != 0)
        return;
    pthread_attr_getstacksize(&defaults, &size);
    pthread_attr_destroy(&defaults);
    own_memory_add(OWN_RESERVED, (int64_t)size);
    is_counted = true;
}

/* The stack has the default size, because the last thread to end runs the host's exit handlers.
 * The thread inherits held signals from the holder of the session's lock. */
static int start_helper(void)
{
    STORE(session.own.helper_running, true);
    count_helper_stack();
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run_helper, NULL);
    if (error) {
        STORE(session.own.helper_running, false);
        return -error;
    }
    pthread_detach(thread);
    return 0;
}

static int open_session(const millimon_options *options)
{
    int error = settings_load(&session.settings, options);
    if (!error)
        error = arena_open(&session.arena, &session.header);
    if (error)
        return error;
    int64_t now_ns = clock_now_ns();
    session.pid = getpid();
    session.ticks_trusted = proc_ticks_trusted();
    snapshot_init_budgets(now_ns);
    journal_init(&session.journal, session.header);
    link_open();
    STORE(session.header->heartbeat_ns, now_ns);
    /* Sequentially consistent, like the pair before a fork, so that one side sees the other. */
    atomic_store(&session.opened, true);
    if (atomic_load(&session.own.forked))
        STORE(session.header->forked, 1);
    definitions_publish();
    snapshot_record_usage(0);
    return 0;
}

static int start_locked(const millimon_options *options)
{
    log_enable(settings_flag("MILLIMON_LOG"));
    if (!millimon_inline_on() || settings_flag("MILLIMON_DISABLE")) {
        log_line(0, "turned off by MILLIMON_DISABLE");
        return fail(0);
    }
    int error = open_session(options);
    if (error)
        return fail(error);
    /* From here on the daemon can read what happens, however soon the process dies. */
    link_step(LINK_ALWAYS);
    /* Unless another thread has begun to exit. */
    if (!atomic_compare_exchange_strong(&session.state, &(int){SESSION_NEW}, SESSION_RUNNING))
        return 0;
    error = session.threadless ? -ENOTSUP : start_helper();
    if (error)
        log_line(error, "no helper thread, so events travel only at a flush and at the end");
    return 0;
}

static int start(const millimon_options *options)
{
    lock_take(&session.lock);
    int result = LOAD(session.state) == SESSION_NEW ? start_locked(options) : -EALREADY;
    lock_release(&session.lock);
    return result;
}

int millimon_start(const millimon_options *options)
{
    if (!settings_options_valid(options))
        return -EINVAL;
    if (!lifetime_guard(STACK_PLACE))
        return -EALREADY;
    int result = start(options);
    session_leave();
    return result;
}

bool lifetime_enter(uintptr_t place)
{
    if (LOAD(session.state) == SESSION_STOPPED)
        return false;
    if (!lifetime_guard(place)) {
        session_refuse();
        return false;
    }
    if (UNLIKELY(!session_running()))
        start(NULL);
    if (LIKELY(session_running()))
        return true;
    session_leave();
    return false;
}

/* Why lifetime_enter said no. */
static int refusal_reason(void)
{
    if (LOAD(session.state) != SESSION_STOPPED)
        return -EDEADLK;
    int failure = LOAD(session.failure);
    return failure ? failure : -ESHUTDOWN;
}

int millimon_status(void)
{
    if (!lifetime_enter(STACK_PLACE))
        return refusal_reason();
    session_leave();
    return link_status();
}

/* It waits outside the guard, so that signal handlers can record meanwhile. */
int millimon_flush(int timeout_ms)
{
    int64_t deadline_ns = timeout_ms < 0 ? INT64_MAX : clock_now_ns() + timeout_ms * NS_PER_MS;
    for (uint64_t token = 0;;) {
        if (!lifetime_enter(STACK_PLACE))
            return refusal_reason();
        if (!token) {
            memo_send_all(0);
            token = link_request_flush();
        }
        enum link_state state = link_step(LINK_UNLESS_BUSY);
        session_leave();

        int result = link_flush_result(token);
        if (result != -EAGAIN)
            return result;
        int64_t left_ns = deadline_ns - clock_now_ns();
        if (left_ns <= 0)
            return -ETIMEDOUT;
        link_wait(state, min_i64(left_ns, FLUSH_POLL_NS));
    }
}
