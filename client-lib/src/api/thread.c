#include "client-lib/src/api/thread.h"

#include "client-lib/src/session/pool.h"
#include "client-lib/src/session/session.h"

static THREAD_LOCAL struct {
    /* NULL during an update too, so that a signal handler cannot start another. */
    struct thread *volatile ready;
    struct thread *own;
    /* Open when the thread forked or began to exit. Their ends are no fault of the program's. */
    uint64_t abandoned_spans;
    bool refused;
} local;

static pthread_key_t exit_key;

static void attach(void)
{
    struct guard guard;
    if (local.refused || !session_enter(&guard))
        return;
    if (!local.own) { /* a signal handler may have got here first */
        local.own = pool_take();
        local.ready = local.own;
    }
    local.refused = !local.own;
    if (local.own)
        pthread_setspecific(exit_key, local.own);
    else
        session_refuse();
    guard_leave(&guard);
}

static ALWAYS_INLINE void begin_update(void)
{
    local.ready = NULL;
    atomic_signal_fence(memory_order_seq_cst);
}

static ALWAYS_INLINE void end_update(struct thread *thread)
{
    atomic_signal_fence(memory_order_seq_cst);
    local.ready = thread;
}

/* Begins an update, with the board brought up to the present. NULL: drop the call. */
static struct thread *open_board(int64_t *now_ns)
{
    if (!millimon_inline_on())
        return NULL;
    if (!local.own)
        attach();
    struct thread *thread = local.ready;
    if (!thread) {
        if (local.own)
            session_refuse();
        return NULL;
    }
    begin_update();
    *now_ns = clock_read(&thread->clock);
    recorder_advance(&thread->recorder, *now_ns);
    return thread;
}

static NEVER_INLINE void begin_in_general(millimon_region region)
{
    int64_t now_ns;
    struct thread *thread = open_board(&now_ns);
    if (!thread)
        return;
    recorder_begin(&thread->recorder, region, now_ns);
    end_update(thread);
}

static bool excuse_stray_end(void)
{
    if (!local.abandoned_spans)
        return false;
    local.abandoned_spans--;
    return true;
}

static NEVER_INLINE void end_in_general(millimon_region region)
{
    if (!local.own && excuse_stray_end())
        return;
    int64_t now_ns;
    struct thread *thread = open_board(&now_ns);
    if (!thread)
        return;
    if (!recorder_end(&thread->recorder, region, now_ns) && !excuse_stray_end())
        recorder_count_error(&thread->recorder);
    end_update(thread);
}

/* Apart, so that millimon_end makes only tail calls and has no registers to save. */
static NEVER_INLINE void drain_and_end_update(struct thread *thread)
{
    recorder_drain(&thread->recorder);
    end_update(thread);
}

/* The parentheses keep the header's macros of the same names from expanding. */
void(millimon_begin)(millimon_region region)
{
    struct thread *thread = local.ready;
    if (LIKELY(thread && millimon_inline_on())) {
        begin_update();
        int64_t now_ns;
        bool done = clock_extrapolate(&thread->clock, clock_tick(), &now_ns) &&
                    recorder_try_begin(&thread->recorder, region, now_ns);
        end_update(thread);
        if (LIKELY(done))
            return;
    }
    begin_in_general(region);
}

void(millimon_end)(millimon_region region)
{
    struct thread *thread = local.ready;
    if (LIKELY(thread && millimon_inline_on())) {
        begin_update();
        int64_t now_ns;
        bool done = clock_extrapolate(&thread->clock, clock_tick(), &now_ns) &&
                    recorder_try_end(&thread->recorder, region, now_ns);
        if (UNLIKELY(done && thread->recorder.pending_count == BOARD_PENDING)) {
            drain_and_end_update(thread);
            return;
        }
        end_update(thread);
        if (LIKELY(done))
            return;
    }
    end_in_general(region);
}

void millimon_idle_begin(void)
{
    int64_t now_ns;
    struct thread *thread = open_board(&now_ns);
    if (!thread)
        return;
    recorder_idle_begin(&thread->recorder, now_ns);
    end_update(thread);
}

void millimon_idle_end(void)
{
    if (!local.own && excuse_stray_end())
        return;
    int64_t now_ns;
    struct thread *thread = open_board(&now_ns);
    if (!thread)
        return;
    if (!recorder_idle_end(&thread->recorder, now_ns) && !excuse_stray_end())
        recorder_count_error(&thread->recorder);
    end_update(thread);
}

static void abandon_spans(const struct recorder *recorder)
{
    local.abandoned_spans += recorder->depth + recorder->excess_depth + recorder->idle_depth;
}

static void on_thread_exit(void *unused)
{
    (void)unused;
    int64_t now_ns;
    struct thread *thread = local.own ? open_board(&now_ns) : NULL;
    if (!thread)
        return;
    abandon_spans(&thread->recorder);
    recorder_retire(&thread->recorder, now_ns);
    struct guard guard;
    if (!guard_enter(&guard))
        return;
    local.own = NULL;
    pool_give_back(thread);
    guard_leave(&guard);
}

int thread_prepare(void)
{
    return -pthread_key_create(&exit_key, on_thread_exit);
}

bool thread_interrupted(void)
{
    return local.own && !local.ready;
}

void thread_after_fork(void)
{
    if (local.own)
        abandon_spans(&local.own->recorder);
    local.ready = NULL;
    local.own = NULL;
    local.refused = false;
    pool_after_fork();
}
