#include "client-lib/src/api/helper.h"

#include <linux/futex.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client-lib/src/host/clock.h"
#include "client-lib/src/host/proc.h"
#include "client-lib/src/memo/memo.h"
#include "client-lib/src/session/pool.h"
#include "client-lib/src/session/session.h"
#include "client-lib/src/session/usage.h"

#define PERIOD_NS (250 * NS_PER_MS)
enum { PERIODS_PER_USAGE = 4 };

static void sleep_unless_woken(uint32_t seen_wakes, int64_t timeout_ns)
{
    long timeout[2] = {0, (long)timeout_ns};
    if (timeout_ns > 0)
        syscall(SYS_futex, &session.wakes, (long)FUTEX_WAIT_PRIVATE, (long)seen_wakes, timeout,
                NULL, 0L);
}

static void serve_until(int64_t deadline_ns)
{
    for (int64_t now_ns = clock_now_ns(); now_ns < deadline_ns; now_ns = clock_now_ns()) {
        uint32_t seen_wakes = atomic_load(&session.wakes);
        if (!session_running())
            return;
        STORE(session.header->heartbeat_ns, now_ns);
        enum link_state state = link_step(&session.link, LINK_UNLESS_BUSY);
        if (state == LINK_MORE || state == LINK_FULL)
            link_wait(&session.link, state, deadline_ns - clock_now_ns());
        else
            sleep_unless_woken(seen_wakes, deadline_ns - clock_now_ns());
    }
}

static void *run(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL); /* the host may send itself even a fault's signal */
    prctl(PR_SET_NAME, PROC_HELPER_NAME);
    guard_enter(STACK_PLACE);
    int64_t deadline_ns = clock_now_ns();
    for (unsigned period = 1;; period++) {
        int64_t now_ns = clock_now_ns();
        deadline_ns = (now_ns - deadline_ns < PERIOD_NS ? deadline_ns : now_ns) + PERIOD_NS;
        serve_until(deadline_ns);
        /* After main's pthread_exit, the process ends only when its last thread does. */
        if (!session_running() || proc_only_helpers_remain())
            break;
        memo_tick();
        if (period % PERIODS_PER_USAGE == 0)
            usage_record(INT64_MAX);
        if (period % PERIODS_PER_USAGE == 1)
            pool_refresh_names();
    }
    STORE(session.helper_running, false);
    guard_leave();
    return unused;
}

/* The stack has the default size, because the last thread to end runs the host's exit handlers. */
int helper_start(void)
{
    STORE(session.helper_running, true);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run, NULL);
    if (error)
        STORE(session.helper_running, false);
    else
        pthread_detach(thread);
    return -error;
}
