#include "client-lib/src/api/lifetime.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "client-lib/src/api/fork.h"
#include "client-lib/src/api/helper.h"
#include "client-lib/src/host/log.h"
#include "client-lib/src/memo/memo.h"
#include "client-lib/src/session/definitions.h"
#include "client-lib/src/session/phase.h"
#include "client-lib/src/session/pool.h"
#include "client-lib/src/session/snapshot.h"
#include "client-lib/src/session/usage.h"

/* Weak, so that a program without a dynamic loader need not link one. */
#pragma weak dladdr
#pragma weak dlopen

#define STOP_TIMEOUT_NS (90 * NS_PER_MS) /* leaves a margin within the 100 ms promised */
#define STOP_MAX_MEASURE_NS (20 * NS_PER_MS)
/* The helper may take the reply that a flush waits for, so a flush looks again this often. */
#define FLUSH_POLL_NS (10 * NS_PER_MS)

static pthread_once_t prepared = PTHREAD_ONCE_INIT;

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

static void stop(enum shared_state how, int exit_code, uintptr_t place)
{
    /* A child of vfork shares its parent's session. */
    if (!fork_catch_up(place) || (session_opened() && session.pid != getpid()))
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
    memo_visit(memo_profile_finish);
    phase_change(NULL, STOP_MAX_MEASURE_NS);
    usage_record(STOP_MAX_MEASURE_NS);
    publish_end(how, exit_code);
    signals_release(&previous);
    session_wake_helper();
    link_hand_over(&session.link, deadline_ns);
    memo_write_files();
    guard_leave();
}

void millimon_stop(void)
{
    stop(SHARED_STOPPED, 0, STACK_PLACE);
}

#ifdef __GLIBC__
static void at_exit(int status, void *unused)
{
    (void)unused;
    stop(SHARED_EXITED, status & 0xff, STACK_PLACE);
}
#define WATCH_EXIT() on_exit(at_exit, NULL)
#else
static void at_exit(void)
{
    stop(SHARED_EXITED, EXIT_CODE_UNKNOWN, STACK_PLACE);
}
#define WATCH_EXIT() atexit(at_exit)
#endif

static int fail(int error)
{
    STORE(session.failure, error);
    session_switch_off();
    return error;
}

static void prepare(void)
{
    int error = pool_watch_threads();
    if (!error)
        error = fork_watch();
    if (error || WATCH_EXIT() != 0)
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
    if (!fork_catch_up(place) || !session_guard(place))
        return false;
    /* Another module's constructor may call the library before its own has run. */
    if (UNLIKELY(!session_running()))
        pthread_once(&prepared, prepare);
    return true;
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
    session.ticks_trusted = clock_ticks_trusted();
    hello_build(&session.hello, &session.settings.job);
    session.sampler = (struct sampler){.mode = session.settings.sampling,
                                       .one_in = session.settings.sampling_one_in};
    memcpy(&session.sampler.seed, session.hello.fixed.id, sizeof session.sampler.seed);
    snapshot_init_budgets(now_ns);
    journal_init(&session.journal, session.header);
    link_init(&session.link, &session.settings, &session.hello, &session.arena, &session.journal);
    STORE(session.header->heartbeat_ns, now_ns);
    /* Sequentially consistent, like the pair before a fork, so that one side sees the other. */
    atomic_store(&session.opened, true);
    if (atomic_load(&session.forked))
        STORE(session.header->forked, 1);
    definitions_publish();
    usage_record(0);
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
    link_step(&session.link, LINK_ALWAYS);
    /* Unless another thread has begun to exit. */
    if (!atomic_compare_exchange_strong(&session.state, &(int){SESSION_NEW}, SESSION_RUNNING))
        return 0;
    error = session.threadless ? -ENOTSUP : helper_start();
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
    guard_leave();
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
    guard_leave();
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
    guard_leave();
    return LOAD(session.link.status);
}

/* It waits outside the guard, so that signal handlers can record meanwhile. */
int millimon_flush(int timeout_ms)
{
    struct link *link = &session.link;
    int64_t deadline_ns = timeout_ms < 0 ? INT64_MAX : clock_now_ns() + timeout_ms * NS_PER_MS;
    for (uint64_t token = 0;;) {
        if (!lifetime_enter(STACK_PLACE))
            return refusal_reason();
        if (!token) {
            memo_visit(memo_profile_send);
            token = atomic_fetch_add(&link->requested_token, 1) + 1;
        }
        enum link_state state = link_step(link, LINK_UNLESS_BUSY);
        guard_leave();

        if (LOAD(link->stored_token) >= token)
            return 0;
        int refusal = LOAD(link->refusal);
        if (refusal)
            return refusal;
        int64_t left_ns = deadline_ns - clock_now_ns();
        if (left_ns <= 0)
            return -ETIMEDOUT;
        link_wait(link, state, left_ns < FLUSH_POLL_NS ? left_ns : FLUSH_POLL_NS);
    }
}
