/* Finds the mailbox, and tells the parts of the library when processes and threads come and go. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client-lib/preload/parts.h"
#include "proto/sender/batch.h"

/* The stack that a signal takes: the kernel's frame, unless it says it needs more, and ours. */
enum { SIGNAL_FRAME_BYTES = 4096, HANDLER_BYTES = 2048 };
enum { LAUNCHES = 128 };
enum { AUXV_SIGNAL_FRAME = 51 }; /* AT_MINSIGSTKSZ, which glibc has only from 2.34 */

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key;
static PER_THREAD bool is_first; /* this thread ran set_up, and has yet to do the rest */

/* Threads that are about to start. One that called malloc or free would take an arena of 64 MB. */
static struct launch {
    atomic_bool is_taken;
    void *(*routine)(void *);
    void *argument;
    size_t stack_bytes;
} launches[LAUNCHES];

static void tell(enum moment moment)
{
    if (post.is_sandboxed)
        return;
    int saved_errno = errno;
    diagnose_hears(moment);
    timer_hears(moment);
    errno = saved_errno;
}

static void leave_thread(void *unused)
{
    (void)unused;
    tell(THREAD_ENDS);
}

static struct stack_bounds ask_for_stack(void)
{
    pthread_attr_t attributes;
    void *low = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &low, &size);
        pthread_attr_destroy(&attributes);
    }
    return (struct stack_bounds){(uintptr_t)low, (uintptr_t)low + size};
}

static void enter_thread(struct stack_bounds stack)
{
    own_stack = stack;
    pthread_setspecific(exit_key, &post);
    tell(THREAD_STARTS);
}

static void enter_child(void)
{
    for (size_t i = 0; i < LAUNCHES; i++)
        launches[i].is_taken = false;
    post_open();
    tell(CHILD_STARTS);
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

static void set_up(void)
{
    struct mailbox *mailbox = batch_job_differs(MAILBOX_JOB_VARIABLE) ? NULL : attach();
    if (!mailbox || pthread_key_create(&exit_key, leave_thread) != 0)
        return;
    post.slot_count = mailbox->slot_count;
    post.mailbox = mailbox;
    post_open();
    timer_hears(PROCESS_STARTS);
    is_first = true;
}

__attribute__((constructor)) static void enter_process(void)
{
    int saved_errno = errno;
    pthread_once(&once, set_up);
    /* These allocate, and an allocator that starts a thread would wait for `once` from within. */
    if (is_first) {
        is_first = false;
        pthread_atfork(NULL, NULL, enter_child);
        diagnose_hears(PROCESS_STARTS);
        enter_thread(ask_for_stack());
    }
    errno = saved_errno;
}

/* glibc keeps a thread's descriptor at the top of its stack. */
static void *run_thread(void *pointer)
{
    struct launch *slot = pointer, launch = *slot;
    slot->is_taken = false;
    enter_thread((struct stack_bounds){pthread_self() - launch.stack_bytes, pthread_self()});
    return launch.routine(launch.argument);
}

static struct launch *take_launch(const pthread_attr_t *attributes)
{
    struct launch *launch = launches;
    while (atomic_exchange(&launch->is_taken, true)) {
        launch = launches + (launch - launches + 1) % LAUNCHES;
        if (launch == launches)
            syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 100000}, NULL);
    }
    pthread_attr_t defaults;
    pthread_attr_init(&defaults);
    pthread_attr_getstacksize(attributes ? attributes : &defaults, &launch->stack_bytes);
    return launch;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                            void *(*routine)(void *), void *argument)
{
    __typeof__(pthread_create) *next = NEXT(pthread_create);
    /* Another library's constructor may start threads before this one's has run. */
    enter_process();
    if (!post.mailbox || post.is_sandboxed)
        return next(thread, attributes, routine, argument);
    struct launch *launch = take_launch(attributes);
    launch->routine = routine;
    launch->argument = argument;
    int error = next(thread, attributes, run_thread, launch);
    if (error)
        launch->is_taken = false;
    return error;
}

/* By system call, because handlers and a sanitizer's start-up come here, where dlsym is unsafe. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
EXPORTED int sigaltstack(const stack_t *stack, stack_t *old)
{
    int saved_errno = errno;
    size_t frame_bytes = getauxval(AUXV_SIGNAL_FRAME);
    if (frame_bytes < SIGNAL_FRAME_BYTES)
        frame_bytes = SIGNAL_FRAME_BYTES;
    if (stack && !(stack->ss_flags & SS_DISABLE) && stack->ss_size < frame_bytes + HANDLER_BYTES) {
        post.has_small_signal_stack = true;
        if (post.mailbox)
            tell(SIGNAL_STACK_SHRINKS);
    }
    errno = saved_errno;
    return (int)syscall(SYS_sigaltstack, stack, old);
}

/* The next library may take this one's addresses. dlopen itself must be left alone, because it
 * searches by its caller's paths. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
EXPORTED int dlclose(void *handle)
{
    int result = NEXT(dlclose)(handle);
    post_forget_maps();
    return result;
}
