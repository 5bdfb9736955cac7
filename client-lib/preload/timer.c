/* The sampler for what perf events cannot see: each thread gets a timer on its own CPU clock.
 * One timer for the process would not do, since Linux before 6.4 signals the main thread for it. */
#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "client-lib/preload/parts.h"
#include "common/numbers.h"

/* Ignored by default, so a program that resets its handlers lives on, as it would not on SIGPROF.
 */
enum { SAMPLE_SIGNAL = SIGURG };

static bool is_sampling;

static PER_THREAD struct {
    int timer;
    bool has_timer;
} self;

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number;
    if (info->si_code != SI_TIMER || info->si_value.sival_ptr != &post)
        return;
    int saved_errno = errno;
    /* CPU timers advance on the kernel's tick, in which several periods may pass. */
    union news news = {
        .sample = {1 + (uint32_t)info->si_overrun, walk_is_after_system_call(context)}};
    struct walk_start start = walk_from_signal(context, own_stack);
    if (news.sample.is_in_kernel || !post.mailbox->wants_only_kernel)
        post_capture(LETTER_SAMPLE, news, &start, start.ip);
    errno = saved_errno;
}

static struct timespec to_timespec(int64_t ns)
{
    return (struct timespec){ns / NS_PER_S, ns % NS_PER_S};
}

/* By system call, since older C libraries keep the wrappers in librt. */
static void start_timer(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = SAMPLE_SIGNAL,
                             .sigev_value.sival_ptr = &post};
    event._sigev_un._tid = (pid_t)syscall(SYS_gettid);
    self.has_timer = syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &self.timer) == 0;
    if (!self.has_timer)
        return;
    /* A scattered first period gives threads that live for less than one their fair chance. */
    int64_t period_ns = post.mailbox->period_ns;
    uint64_t scatter = (uint64_t)event._sigev_un._tid * UINT64_C(0x9e3779b97f4a7c15) >> 48U;
    struct itimerspec times = {to_timespec(period_ns),
                               to_timespec(1 + period_ns * (int64_t)scatter / 65536)};
    syscall(SYS_timer_settime, self.timer, 0, &times, NULL);
}

/* A program's alternate stack is preferred, since its code may run on tiny ones of its own. */
static void install_handler(void)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    if (!post.has_small_signal_stack)
        action.sa_flags |= SA_ONSTACK;
    /* A handler of the program's might jump out of this one, and leave it half done. */
    sigfillset(&action.sa_mask);
    sigaction(SAMPLE_SIGNAL, &action, NULL);
}

void timer_hears(enum moment moment)
{
    struct sigaction action;
    sigset_t one;
    if (moment == PROCESS_STARTS) {
        sigaction(SAMPLE_SIGNAL, NULL, &action);
        is_sampling = post.mailbox->period_ns > 0 &&
                      (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
    }
    if (!is_sampling)
        return;
    switch (moment) {
    case PROCESS_STARTS:
        install_handler();
        break;
    case THREAD_STARTS:
        /* Thread pools commonly start their workers with every signal blocked. */
        sigemptyset(&one);
        sigaddset(&one, SAMPLE_SIGNAL);
        pthread_sigmask(SIG_UNBLOCK, &one, NULL);
        start_timer();
        break;
    case THREAD_ENDS:
        if (self.has_timer)
            syscall(SYS_timer_delete, self.timer);
        self.has_timer = false;
        break;
    case CHILD_STARTS:
        start_timer(); /* timers are not inherited */
        break;
    case SIGNAL_STACK_SHRINKS:
        if (sigaction(SAMPLE_SIGNAL, NULL, &action) == 0 && action.sa_sigaction == on_signal)
            install_handler();
        break;
    }
}
