#include "client-lib/src/session/session.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "client-lib/src/api/helper.h"
#include "client-lib/src/api/lifetime.h"
#include "client-lib/src/host/clock.h"
#include "client-lib/src/host/log.h"
#include "client-lib/src/memo/memo.h"
#include "client-lib/src/session/definitions.h"
#include "client-lib/src/session/phase.h"
#include "client-lib/src/session/snapshot.h"
#include "client-lib/src/session/usage.h"

#define STOP_TIMEOUT_NS (90 * NS_PER_MS) /* leaves a margin within the 100 ms promised */
#define STOP_MAX_MEASURE_NS (20 * NS_PER_MS)
/* The helper may take the reply that a flush waits for, so a flush looks again this often. */
#define FLUSH_POLL_NS (10 * NS_PER_MS)

int millimon_off;
struct session session = {.lock = PTHREAD_MUTEX_INITIALIZER};

void session_prepare(void)
{
    int error = host_prepare();
    if (error) {
        STORE(session.failure, error);
        session_switch_off();
    }
}

enum session_state session_switch_off(void)
{
    __atomic_store_n(&millimon_off, 1, __ATOMIC_RELAXED);
    return atomic_exchange(&session.state, SESSION_STOPPED);
}

void session_refuse(void)
{
    if (session_opened())
        atomic_fetch_add_explicit(&session.header->refused, 1, memory_order_relaxed);
}

void session_record(void *frame, uint16_t type, size_t size)
{
    struct frame_header header = {(uint32_t)size, type, FRAME_NUMBERED};
    memcpy(frame, &header, sizeof header);
    if (journal_append(&session.journal, frame, size))
        helper_wake();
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
    definitions_publish(session.header);
    usage_record(0);
    return 0;
}

static int start_locked(const millimon_options *options)
{
    log_enable(settings_flag("MILLIMON_LOG"));
    if (!millimon_inline_on() || settings_flag("MILLIMON_DISABLE")) {
        log_line(0, "turned off by MILLIMON_DISABLE");
        session_switch_off();
        return 0;
    }
    int error = open_session(options);
    if (error) {
        STORE(session.failure, error);
        session_switch_off();
        return error;
    }
    /* From here on the daemon can read what happens, however soon the process dies. */
    link_step(&session.link, clock_now_ns());
    int expected = SESSION_NEW; /* unless another thread has begun to exit */
    if (!atomic_compare_exchange_strong(&session.state, &expected, SESSION_RUNNING))
        return 0;
    error = helper_start();
    if (error)
        log_line(error, "no helper thread, so events travel only at a flush and at the end");
    return 0;
}

static int start(const millimon_options *options)
{
    session_prepare();
    pthread_mutex_lock(&session.lock);
    int result = LOAD(session.state) == SESSION_NEW ? start_locked(options) : -EALREADY;
    pthread_mutex_unlock(&session.lock);
    return result;
}

int millimon_start(const millimon_options *options)
{
    if (!settings_options_valid(options))
        return -EINVAL;
    struct guard guard;
    if (!guard_enter(&guard))
        return -EALREADY;
    int result = start(options);
    guard_leave(&guard);
    return result;
}

bool session_enter(struct guard *guard)
{
    if (LOAD(session.state) == SESSION_STOPPED)
        return false;
    if (!guard_enter(guard)) {
        session_refuse();
        return false;
    }
    if (UNLIKELY(!session_running()))
        start(NULL);
    if (LIKELY(session_running()))
        return true;
    guard_leave(guard);
    return false;
}

/* Why session_enter said no. */
static int refusal_reason(void)
{
    if (LOAD(session.state) != SESSION_STOPPED)
        return -EDEADLK;
    int failure = LOAD(session.failure);
    return failure ? failure : -ESHUTDOWN;
}

int millimon_status(void)
{
    struct guard guard;
    if (!session_enter(&guard))
        return refusal_reason();
    int status = LOAD(session.link.status);
    guard_leave(&guard);
    return status;
}

/* It waits outside the guard, so that signal handlers can record meanwhile. */
int millimon_flush(int timeout_ms)
{
    struct link *link = &session.link;
    int64_t deadline_ns = timeout_ms < 0 ? INT64_MAX : clock_now_ns() + timeout_ms * NS_PER_MS;
    for (uint64_t token = 0;;) {
        struct guard guard;
        if (!session_enter(&guard))
            return refusal_reason();
        if (!token) {
            memo_flush();
            token = atomic_fetch_add(&link->requested_token, 1) + 1;
        }
        enum link_state state = link_step(link, clock_now_ns());
        guard_leave(&guard);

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

/* A daemon that has the segments reads the rest from them, so no reply is needed. */
static void hand_over(int64_t deadline_ns)
{
    struct link *link = &session.link;
    for (int64_t now_ns = clock_now_ns();;) {
        enum link_state state = link_step(link, now_ns);
        bool backlog_full = LOAD(link->status) == -EAGAIN;
        if (state == LINK_DOWN ? !backlog_full : state != LINK_LATER && LOAD(link->handed_over))
            return;
        link_wait(link, state == LINK_DOWN ? LINK_LATER : state, deadline_ns - clock_now_ns());
        now_ns = clock_now_ns();
        if (now_ns >= deadline_ns)
            return;
    }
}

static void publish_end(enum shared_state how, int exit_code)
{
    struct shared_header *header = session.header;
    int64_t unset_ns = 0;
    atomic_compare_exchange_strong(&header->stop_ns, &unset_ns, clock_now_ns());
    uint32_t running = SHARED_RUNNING;
    if (how == SHARED_EXITED) {
        STORE(header->exit_code, exit_code);
        STORE_RELEASE(header->state, SHARED_EXITED);
    } else {
        atomic_compare_exchange_strong(&header->state, &running, SHARED_STOPPED);
    }
}

void session_stop(enum shared_state how, int exit_code)
{
    /* A child of vfork or _Fork ran no fork handler: this session is still its parent's. */
    if (session_opened() && session.pid != getpid())
        return;
    int64_t deadline_ns = clock_now_ns() + STOP_TIMEOUT_NS;
    bool was_running = session_switch_off() == SESSION_RUNNING;
    if (!session_opened())
        return;
    /* A signal handler that interrupted the library must do without its locks. */
    struct guard guard;
    if (!guard_enter(&guard)) {
        publish_end(how, exit_code);
        return;
    }
    if (was_running) {
        memo_finish();
        phase_finish(STOP_MAX_MEASURE_NS);
        usage_record(STOP_MAX_MEASURE_NS);
    }
    publish_end(how, exit_code);
    if (was_running) {
        helper_wake();
        hand_over(deadline_ns);
        memo_write_files();
    }
    guard_leave(&guard);
}

void millimon_stop(void)
{
    session_stop(SHARED_STOPPED, 0);
}
