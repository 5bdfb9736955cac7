#include "cli/observe/tree/waits.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum { ARGUMENTS = 6, MOST_POLLED = 16 };

/* They are the same on every architecture, and newer than some headers. */
enum { CALL_URING_ENTER = 426, CALL_EPOLL_PWAIT2 = 441, CALL_FUTEX_WAITV = 449 };

/* What a call waits on, by its first arguments. */
enum subject { ON_OTHER, ON_FD, ON_POLLFDS, ON_FD_SET, ON_EPOLL };

static const struct call {
    long number;
    enum thread_state state;
    enum subject subject;
    int limit;      /* which argument is its time limit, or 0 */
    bool is_millis; /* that is a number, and negative for none; else a pointer */
} calls[] = {
    {SYS_nanosleep, THREAD_SLEEP, ON_OTHER, 0, false},
    {SYS_clock_nanosleep, THREAD_SLEEP, ON_OTHER, 0, false},
    /* What these go on with, or how long they wait, is not shown. */
    {SYS_restart_syscall, THREAD_SLEEP, ON_OTHER, 0, false},
    {CALL_URING_ENTER, THREAD_SLEEP, ON_OTHER, 0, false},
    {SYS_wait4, THREAD_CHILD, ON_OTHER, 0, false},
    {SYS_waitid, THREAD_CHILD, ON_OTHER, 0, false},
    {SYS_rt_sigsuspend, THREAD_SIGNAL, ON_OTHER, 0, false},
    {SYS_rt_sigtimedwait, THREAD_SIGNAL, ON_OTHER, 2, false},
    {SYS_futex, THREAD_LOCK, ON_OTHER, 3, false},
    {CALL_FUTEX_WAITV, THREAD_LOCK, ON_OTHER, 3, false},
    {SYS_semtimedop, THREAD_LOCK, ON_OTHER, 3, false},
    {SYS_semop, THREAD_LOCK, ON_OTHER, 0, false},
    {SYS_flock, THREAD_LOCK, ON_OTHER, 0, false},
    {SYS_fcntl, THREAD_LOCK, ON_OTHER, 0, false},
    {SYS_read, THREAD_READ, ON_FD, 0, false},
    {SYS_readv, THREAD_READ, ON_FD, 0, false},
    {SYS_splice, THREAD_READ, ON_FD, 0, false},
    {SYS_pread64, THREAD_READ, ON_OTHER, 0, false},
    {SYS_recvfrom, THREAD_READ, ON_OTHER, 0, false},
    {SYS_recvmsg, THREAD_READ, ON_OTHER, 0, false},
    {SYS_mq_timedreceive, THREAD_READ, ON_OTHER, 4, false},
    {SYS_io_getevents, THREAD_READ, ON_OTHER, 4, false},
    {SYS_write, THREAD_WRITE, ON_FD, 0, false},
    {SYS_writev, THREAD_WRITE, ON_FD, 0, false},
    {SYS_pwrite64, THREAD_WRITE, ON_OTHER, 0, false},
    {SYS_sendto, THREAD_WRITE, ON_OTHER, 0, false},
    {SYS_sendmsg, THREAD_WRITE, ON_OTHER, 0, false},
    {SYS_mq_timedsend, THREAD_WRITE, ON_OTHER, 4, false},
    {SYS_ppoll, THREAD_POLL, ON_POLLFDS, 2, false},
    {SYS_pselect6, THREAD_POLL, ON_FD_SET, 4, false},
    {SYS_epoll_pwait, THREAD_POLL, ON_EPOLL, 3, true},
    {CALL_EPOLL_PWAIT2, THREAD_POLL, ON_EPOLL, 3, false},
#ifdef SYS_poll
    {SYS_pause, THREAD_SIGNAL, ON_OTHER, 0, false},
    {SYS_poll, THREAD_POLL, ON_POLLFDS, 2, true},
    {SYS_select, THREAD_POLL, ON_FD_SET, 4, false},
    {SYS_epoll_wait, THREAD_POLL, ON_EPOLL, 3, true},
#endif
};

const struct mpi_call *wait_find_call(const struct mailbox *mailbox, const struct member *process)
{
    int64_t count = mailbox ? min_i64(mailbox->rank_count, MAILBOX_RANKS) : 0;
    for (int64_t i = 0; i < count; i++)
        if (mailbox->ranks[i].pid == process->pid &&
            mailbox->ranks[i].start_ns >= process->start_ns)
            return &mailbox->ranks[i];
    return NULL;
}

/* Makes it a wait for the terminal or a sleep, if that descriptor is a terminal or a timer. */
static void look_at_fd(const struct member *process, long fd, enum thread_state *state)
{
    char path[32], target[32] = "";
    snprintf(path, sizeof path, "fd/%ld", fd);
    if (readlinkat(process->files[FILE_FOLDER], path, target, sizeof target - 1) <= 0)
        return;
    if (strncmp(target, "/dev/pts/", strlen("/dev/pts/")) == 0 ||
        strncmp(target, "/dev/tty", strlen("/dev/tty")) == 0 || strcmp(target, "/dev/console") == 0)
        *state = THREAD_TERMINAL;
    else if (strcmp(target, "anon_inode:[timerfd]") == 0)
        *state = THREAD_SLEEP;
}

/* Returns how many bytes it got. */
static size_t read_memory(pid_t tid, uint64_t address, void *out, size_t size)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is another process's */
    struct iovec here = {out, size}, there = {(void *)address, size};
    return (size_t)max_i64(process_vm_readv(tid, &here, 1, &there, 1, 0), 0);
}

static void look_at_subject(const struct member *process, pid_t tid, enum subject subject,
                            const uint64_t *arguments, enum thread_state *state)
{
    struct pollfd polled[MOST_POLLED];
    uint64_t bits = 0;
    char path[32], text[2048] = "";
    size_t size = 0;
    if (subject == ON_FD)
        look_at_fd(process, (int)arguments[0], state);
    if (subject == ON_POLLFDS)
        size = read_memory(tid, arguments[0], polled,
                           (size_t)clamp_i64((int)arguments[1], 0, MOST_POLLED) * sizeof *polled);
    for (size_t i = 0; i < size / sizeof *polled; i++)
        look_at_fd(process, polled[i].fd, state);
    if (subject == ON_FD_SET)
        read_memory(tid, arguments[1], &bits, sizeof bits);
    while (bits)
        look_at_fd(process, take_bit(&bits), state);
    snprintf(path, sizeof path, "fdinfo/%d", (int)arguments[0]);
    if (subject == ON_EPOLL)
        procfs_read(process->files[FILE_FOLDER], path, text, sizeof text);
    for (const char *line = text; (line = strstr(line, "\ntfd:")); line++)
        look_at_fd(process, strtol(line + strlen("\ntfd:"), NULL, 10), state);
}

/* A join waits for the kernel to clear the other thread's id, and so is no private futex. */
static bool is_join(const struct member *process, const uint64_t *arguments)
{
    char path[32];
    snprintf(path, sizeof path, "task/%d", (int)arguments[2]);
    return !(arguments[1] & FUTEX_PRIVATE_FLAG) &&
           faccessat(process->files[FILE_FOLDER], path, F_OK, 0) == 0;
}

/* The kernel does not show an alarm. One that has a child, as timeout does, waits for that. */
static bool awaits_alarm(const struct member *process, pid_t tid)
{
    char path[48], children[8];
    snprintf(path, sizeof path, "task/%d/children", tid);
    return ((uint64_t)process->stat.fields[STAT_CAUGHT] & BIT(SIGALRM - 1)) &&
           procfs_read(process->files[FILE_FOLDER], path, children, sizeof children) == 0;
}

static enum thread_state classify(const struct member *process, pid_t tid, long number,
                                  const uint64_t *arguments)
{
    const struct call *call = calls, *end = calls + sizeof calls / sizeof *calls;
    while (call < end && call->number != number)
        call++;
    if (process->stat.state == 'T' || process->stat.state == 't')
        return THREAD_STOPPED;
    if (call == end)
        return THREAD_KERNEL;
    if (call->limit &&
        (call->is_millis ? (int)arguments[call->limit] >= 0 : arguments[call->limit] != 0))
        return THREAD_SLEEP;
    if (call->state == THREAD_SIGNAL && awaits_alarm(process, tid))
        return THREAD_SLEEP;
    enum thread_state state =
        number == SYS_futex && is_join(process, arguments) ? THREAD_JOIN : call->state;
    look_at_subject(process, tid, call->subject, arguments, &state);
    return state;
}

/* The file has "running"; or the call's number and arguments, or else -1, and then sp and ip. */
int wait_read(const struct member *process, pid_t tid, const struct mpi_call *call,
              struct wait *wait)
{
    char path[48], text[256], *at;
    *wait = (struct wait){THREAD_RUNNING, .turn = call ? call->sequence : 0};
    snprintf(path, sizeof path, "task/%d/syscall", tid);
    ssize_t length = procfs_read(process->files[FILE_FOLDER], path, text, sizeof text);
    if (length < 0)
        return length == -ENOENT ? -ESRCH : (int)length;
    if (call && call->tid == tid && wait->turn % 2 == 1) {
        *wait = (struct wait){THREAD_MPI, call->ip, call->fp, call->fp, .turn = wait->turn};
        return 0;
    }
    wait->turn = 0;
    long number = strtol(text, &at, 10);
    uint64_t arguments[ARGUMENTS] = {0};
    if (at == text)
        return 0;
    for (size_t i = 0; i < ARGUMENTS && number >= 0; i++)
        arguments[i] = strtoull(at, &at, 16);
    wait->sp = strtoull(at, &at, 16);
    wait->ip = strtoull(at, &at, 16);
    wait->is_nap = number == SYS_nanosleep || number == SYS_clock_nanosleep;
    wait->state = classify(process, tid, number, arguments);
    return wait->ip ? 0 : -ESRCH; /* it is on its way out */
}

const char *wait_explain(int refusal)
{
    char scope[8] = "";
    procfs_read(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", scope, sizeof scope);
    if (refusal == EPERM && scope[0] >= '2')
        return "Yama's ptrace_scope lets no ordinary user look into a process";
    if (refusal == EPERM && scope[0] == '1')
        return "Yama's ptrace_scope lets only millimon run look into a job, and not watch";
    return "the kernel lets nobody look into a setuid, traced or sandboxed process";
}
