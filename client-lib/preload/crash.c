/* Posts the stack of a thread that is about to kill its process.
 *
 * A handler stands in for the default action of each such signal, and the program is told that the
 * default is in force. The program's own handlers run as ever, through a wrapper that remembers
 * where the fault was: most end by restoring the default and raising the signal again. */
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client-lib/preload/parts.h"

enum {
    /* The program's own handlers run there too, if they ask for an alternate stack. */
    SIGNAL_STACK_BYTES = 1 << 20,
    GUARD_BYTES = 64 << 10,
    PAGE_BYTES = 4096, /* at least */
    RED_ZONE_BYTES = 256,
};

static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};

static atomic_bool is_guarding;
static struct sigaction programs_actions[SIGSYS + 1];

static PER_THREAD struct {
    char *signal_stack; /* from its guard on */
    struct fault {
        const ucontext_t *context; /* of the signal that the program is handling, or once was */
        const siginfo_t *info;
        uintptr_t ip, sp;
    } fault;
} self;

static int real_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    return NEXT(sigaction)(number, action, old);
}

static bool is_guarded(int number)
{
    for (size_t i = 0; is_guarding && i < sizeof fatal_signals / sizeof *fatal_signals; i++)
        if (fatal_signals[i] == number)
            return true;
    return false;
}

/* A handler that jumped out has left its fault behind, below the stack or overwritten. */
static bool is_being_handled(const struct fault *fault, const ucontext_t *now)
{
    if ((uintptr_t)fault->context <= walk_from_signal(now, own_stack).sp ||
        !walk_can_read((uintptr_t)fault->context))
        return false;
    struct walk_start then = walk_from_signal(fault->context, own_stack);
    return then.ip == fault->ip && then.sp == fault->sp;
}

/* It may run on a stack of its own, such as a coroutine's, so only what is readable bounds it. */
static void post_crash(int number, const siginfo_t *info, const ucontext_t *context)
{
    struct walk_start start = walk_from_signal(context, (struct stack_bounds){0, UINTPTR_MAX});
    uintptr_t address = info->si_code > 0 ? (uintptr_t)info->si_addr : UINTPTR_MAX;
    bool has_overflowed = info->si_signo == SIGSEGV && address < own_stack.high &&
                          address + PAGE_BYTES >= start.sp &&
                          !walk_can_read(start.sp - RED_ZONE_BYTES);
    while (start.skipped < CAPTURE_MAX_STACK_BYTES && !walk_can_read(start.sp + start.skipped))
        start.skipped += PAGE_BYTES - (start.sp + start.skipped) % PAGE_BYTES;
#ifdef __x86_64__
    /* A call through a bad pointer has got no further than to push its return address. */
    if (info->si_signo == SIGSEGV && address == start.ip && !start.skipped) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): it comes from a register */
        start.ip = *(const uintptr_t *)start.sp - 1;
        start.sp += sizeof start.ip;
    }
#endif
    post_forget_maps();
    post_capture(LETTER_CRASH, (union news){.crash = {number, has_overflowed}}, &start, start.ip);
}

/* The signal comes again as this returns, with the same registers and details, and so the status
 * and a core dump are as they would have been. */
static void stand_in(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    if (is_being_handled(&self.fault, context))
        post_crash(number, self.fault.info, self.fault.context);
    else
        post_crash(number, info, context);
    real_sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    if (syscall(SYS_rt_tgsigqueueinfo, syscall(SYS_getpid), syscall(SYS_gettid), number, info) != 0)
        raise(number);
    errno = saved_errno;
}

static struct sigaction stand_in_action(void)
{
    struct sigaction action = {.sa_sigaction = stand_in,
                               .sa_flags =
                                   SA_SIGINFO | (post.has_small_signal_stack ? 0 : SA_ONSTACK)};
    sigfillset(&action.sa_mask);
    return action;
}

static void wrap(int number, siginfo_t *info, void *context)
{
    void (*handler)(int, siginfo_t *, void *) = programs_actions[number].sa_sigaction;
    if ((unsigned)programs_actions[number].sa_flags & SA_RESETHAND) {
        struct sigaction action = stand_in_action();
        real_sigaction(number, &action, NULL);
    }
    struct fault outer = self.fault;
    struct walk_start start = walk_from_signal(context, own_stack);
    self.fault = (struct fault){context, info, start.ip, start.sp};
    handler(number, info, context);
    self.fault = outer;
}

/* A child of vfork resets its handlers in its parent's memory, so only a real handler is stored. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
EXPORTED int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    if (!is_guarded(number))
        return real_sigaction(number, action, old);
    struct sigaction before = programs_actions[number], own;
    if (action && (action->sa_handler == SIG_DFL || action->sa_sigaction == stand_in)) {
        own = stand_in_action();
        action = &own;
    } else if (action && action->sa_handler != SIG_IGN && action->sa_sigaction != wrap) {
        own = programs_actions[number] = *action;
        own.sa_sigaction = wrap;
        own.sa_flags = (int)(((unsigned)own.sa_flags | SA_SIGINFO) & ~SA_RESETHAND);
        action = &own;
    }
    int result = real_sigaction(number, action, old);
    if (result == 0 && old && old->sa_sigaction == stand_in)
        *old = (struct sigaction){.sa_handler = SIG_DFL};
    else if (result == 0 && old && old->sa_sigaction == wrap)
        *old = before;
    return result;
}

static void guard(int number)
{
    struct sigaction action;
    if (real_sigaction(number, NULL, &action) == 0)
        sigaction(number, &action, NULL);
}

/* The C library does not call its own sigaction by that name. */
static sighandler_t set_handler(__typeof__(signal) *next, int number, sighandler_t handler)
{
    struct sigaction before;
    if (!is_guarded(number) || sigaction(number, NULL, &before) != 0)
        return next(number, handler);
    if (next(number, handler) == SIG_ERR)
        return SIG_ERR;
    guard(number);
    return before.sa_handler;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved */
EXPORTED sighandler_t signal(int number, sighandler_t handler)
{
    return set_handler(NEXT(signal), number, handler);
}

/* What signal() is in strict ISO C. */
EXPORTED sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    return set_handler(NEXT(__sysv_signal), number, handler);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* A thread whose stack has overflowed needs another. Its pages cost nothing until a signal comes,
 * but under a limit on addresses those of many threads would be the program's loss. */
static void give_signal_stack(void)
{
    stack_t stack;
    struct rlimit addresses;
    if (syscall(SYS_sigaltstack, NULL, &stack) != 0 || !(stack.ss_flags & SS_DISABLE) ||
        getrlimit(RLIMIT_AS, &addresses) != 0 ||
        (addresses.rlim_cur != RLIM_INFINITY && syscall(SYS_gettid) != getpid()))
        return;
    long start = syscall(SYS_mmap, NULL, GUARD_BYTES + SIGNAL_STACK_BYTES, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (start == -1)
        return;
    self.signal_stack = (char *)start; /* NOLINT(performance-no-int-to-ptr) */
    syscall(SYS_mprotect, start, GUARD_BYTES, PROT_NONE);
    stack = (stack_t){.ss_sp = self.signal_stack + GUARD_BYTES, .ss_size = SIGNAL_STACK_BYTES};
    syscall(SYS_sigaltstack, &stack, NULL);
}

static void take_signal_stack(void)
{
    stack_t stack;
    if (!self.signal_stack || syscall(SYS_sigaltstack, NULL, &stack) != 0)
        return;
    if (stack.ss_sp != self.signal_stack + GUARD_BYTES ||
        syscall(SYS_sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0)
        syscall(SYS_munmap, self.signal_stack, GUARD_BYTES + SIGNAL_STACK_BYTES);
}

void crash_hears(enum moment moment)
{
    if (moment == PROCESS_STARTS) {
        /* A handler may be the first to call these, where they could not be looked up. */
        signal(SIGKILL, SIG_DFL);
        __sysv_signal(SIGKILL, SIG_DFL);
        is_guarding = true;
    }
    if (moment == PROCESS_STARTS || moment == SIGNAL_STACK_SHRINKS)
        for (size_t i = 0; i < sizeof fatal_signals / sizeof *fatal_signals; i++)
            guard(fatal_signals[i]);
    if (moment == THREAD_STARTS)
        give_signal_stack();
    if (moment == THREAD_ENDS)
        take_signal_stack();
}
