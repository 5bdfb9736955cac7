/* The sampler for kernels that refuse perf events: each thread gets a timer on its own CPU clock.
 * One timer for the process would not do, since Linux before 6.4 signals the main thread for it. */
#include "client-lib/preload/preload.h"
#include "proto/sender/batch.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
#define NS_PER_S 1000000000

/* Ignored by default, so a program that resets its handlers lives on, as it would not on SIGPROF.
 */
enum { SAMPLE_SIGNAL = SIGURG };

/* The stack that a signal takes: the kernel's frame, unless it says it needs more, and ours. */
enum { SIGNAL_FRAME_BYTES = 4096, HANDLER_BYTES = 2048 };
enum { AUXV_SIGNAL_FRAME = 51 }; /* AT_MINSIGSTKSZ, which glibc has only from 2.34 */

static struct post post;
static atomic_bool has_small_signal_stack; /* a plain flag, which orders nothing */
static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key;

/* Any other model may allocate on first use, which could be in the handler. */
static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
    struct stack_bounds bounds;
    int timer;
    bool has_timer;
    bool is_first; /* it ran set_up, and has yet to start its own timer */
} self;

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number;
    if (info->si_code != SI_TIMER || info->si_value.sival_ptr != &post)
        return;
    int saved_errno = errno;
    /* CPU timers advance on the kernel's tick, in which several periods may pass. */
    post_sample(&post, context, self.bounds, 1 + (uint32_t)info->si_overrun);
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

static void leave_thread(void *unused)
{
    (void)unused;
    if (self.has_timer)
        syscall(SYS_timer_delete, self.timer);
    self.has_timer = false;
}

static void enter_thread(void)
{
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        void *low;
        size_t size;
        if (pthread_attr_getstack(&attributes, &low, &size) == 0)
            self.bounds = (struct stack_bounds){(uintptr_t)low, (uintptr_t)low + size};
        pthread_attr_destroy(&attributes);
    }
    pthread_setspecific(exit_key, &self);
    /* Thread pools commonly start their workers with every signal blocked. */
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, SAMPLE_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &one, NULL);
    start_timer();
}

/* Timers are not inherited. */
static void enter_child(void)
{
    int saved_errno = errno;
    post.process = atomic_fetch_add(&post.mailbox->processes, 1);
    post_forget_maps(true);
    start_timer();
    errno = saved_errno;
}

static struct mailbox *attach(void)
{
    const char *text = getenv(MAILBOX_VARIABLE);
    if (!text)
        return NULL;
    char *rest;
    int id = (int)strtol(text, &rest, 10);
    struct shmid_ds status;
    if (*rest != ':' || shmctl(id, IPC_STAT, &status) < 0 ||
        status.shm_segsz < sizeof(struct mailbox))
        return NULL;
    struct mailbox *mailbox = shmat(id, NULL, 0);
    if ((intptr_t)mailbox == -1)
        return NULL;
    if (mailbox->cookie == strtoull(rest + 1, NULL, 10) && mailbox->version == MAILBOX_VERSION &&
        mailbox->slot_count <= (status.shm_segsz - sizeof *mailbox) / sizeof(struct slot))
        return mailbox;
    shmdt(mailbox);
    return NULL;
}

/* A program's alternate stack is preferred, since its code may run on tiny ones of its own. */
static void install_handler(void)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    if (!has_small_signal_stack)
        action.sa_flags |= SA_ONSTACK;
    /* A handler of the program's might jump out of this one, and leave it half done. */
    sigfillset(&action.sa_mask);
    sigaction(SAMPLE_SIGNAL, &action, NULL);
}

static void set_up(void)
{
    struct sigaction action;
    sigaction(SAMPLE_SIGNAL, NULL, &action);
    bool is_taken = action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
    struct mailbox *mailbox = is_taken || batch_job_differs(MAILBOX_JOB_VARIABLE) ? NULL : attach();
    if (!mailbox || pthread_key_create(&exit_key, leave_thread) != 0)
        return;
    post = (struct post){mailbox, mailbox->slot_count, atomic_fetch_add(&mailbox->processes, 1)};
    install_handler();
    self.is_first = true;
}

__attribute__((constructor)) static void enter_process(void)
{
    int saved_errno = errno;
    pthread_once(&once, set_up);
    /* These allocate, and an allocator that starts a thread would wait for `once` from within. */
    if (self.is_first) {
        self.is_first = false;
        pthread_atfork(NULL, NULL, enter_child);
        enter_thread();
    }
    errno = saved_errno;
}

struct launch {
    void *(*routine)(void *);
    void *argument;
};

static void *run_thread(void *pointer)
{
    struct launch launch = *(struct launch *)pointer;
    free(pointer);
    enter_thread();
    return launch.routine(launch.argument);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                            void *(*routine)(void *), void *argument)
{
    static _Atomic(__typeof__(pthread_create) *) cached;
    __typeof__(pthread_create) *next = cached;
    if (!next)
        cached = next = dlsym(RTLD_NEXT, "pthread_create");
    /* Another library's constructor may start threads before this one's has run. */
    enter_process();
    struct launch *launch = post.mailbox ? malloc(sizeof *launch) : NULL;
    if (!launch)
        return next(thread, attributes, routine, argument);
    *launch = (struct launch){routine, argument};
    int error = next(thread, attributes, run_thread, launch);
    if (error)
        free(launch);
    return error;
}

/* A sample on a stack that cannot hold it would kill the program, or overwrite what lies below.
 * By system call, because handlers and a sanitizer's start-up come here, where dlsym is unsafe. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
EXPORTED int sigaltstack(const stack_t *stack, stack_t *old)
{
    int saved_errno = errno;
    size_t frame_bytes = getauxval(AUXV_SIGNAL_FRAME);
    if (frame_bytes < SIGNAL_FRAME_BYTES)
        frame_bytes = SIGNAL_FRAME_BYTES;
    if (stack && !(stack->ss_flags & SS_DISABLE) && stack->ss_size < frame_bytes + HANDLER_BYTES) {
        has_small_signal_stack = true;
        struct sigaction action;
        if (sigaction(SAMPLE_SIGNAL, NULL, &action) == 0 && action.sa_sigaction == on_signal)
            install_handler();
    }
    errno = saved_errno;
    return (int)syscall(SYS_sigaltstack, stack, old);
}

/* The next library may take this one's addresses. dlopen itself must be left alone, because it
 * searches by its caller's paths. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
EXPORTED int dlclose(void *handle)
{
    __typeof__(dlclose) *next = dlsym(RTLD_NEXT, "dlclose");
    int result = next(handle);
    post_forget_maps(false);
    return result;
}
