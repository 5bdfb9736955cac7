#include "cli/observe/child.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/terminal/complain.h"
#include "proto/frames/id.h"
#include "proto/sender/batch.h"
#include "proto/sender/identity.h"

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

void child_fill_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) < 0)
            return;
}

void child_prepare(struct child *child, char **command)
{
    *child = (struct child){.command = command, .gate = -1, .signals = -1};
    child_fill_streams();
    sigset_t from_writing;
    sigemptyset(&from_writing);
    sigaddset(&from_writing, SIGPIPE);
    sigaddset(&from_writing, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &from_writing, &child->mask);
    /* If it were ignored, the kernel would discard the child's status and figures. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &child->on_child);
}

_Noreturn void child_exec(const struct child *child)
{
    sigaction(SIGCHLD, &child->on_child, NULL);
    sigprocmask(SIG_SETMASK, &child->mask, NULL);
    execvp(child->command[0], child->command);
    int error = errno;
    signal(SIGPIPE, SIG_IGN);
    bool is_shell_text = error == ENOENT && !child->command[1] && strchr(child->command[0], ' ');
    complain("cannot run %s: %s%s", child->command[0], strerror(error),
             is_shell_text ? "; leave out the quotes, or put sh -c before them" : "");
    _exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static _Noreturn void wait_and_exec(const struct child *child, int gate,
                                    const uint8_t family[FRAME_ID_BYTES])
{
    const char *step = identity_slurm_step();
    setenv(IDENTITY_FAMILY_VARIABLE, id_format(family).text, 1);
    setenv(IDENTITY_JOB_VARIABLE, batch_job(), 1);
    setenv(IDENTITY_STEP_VARIABLE, step ? step : "", 1);
    char nothing;
    while (read(gate, &nothing, 1) < 0 && errno == EINTR)
        continue;
    struct rusage usage;
    if (getrusage(RUSAGE_SELF, &usage) == 0)
        *child->image_kb = usage.ru_maxrss;
    child_exec(child);
}

/* Whoever is at the other end of the command's pipes must see when it closes them. */
static void let_go_of_descriptors(struct child *child)
{
    unsigned low = (unsigned)(child->gate < child->signals ? child->gate : child->signals);
    unsigned high = (unsigned)(child->gate + child->signals) - low;
    syscall(SYS_close_range, STDERR_FILENO + 1, low - 1, 0);
    syscall(SYS_close_range, low + 1, high - 1, 0);
    syscall(SYS_close_range, high + 1, ~0U, 0);
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    child_fill_streams();
}

int child_start(struct child *child, const uint8_t family[FRAME_ID_BYTES])
{
    /* A fault of this program's own still kills it, blocked or not. */
    sigset_t all;
    sigfillset(&all);
    int gate[2];
    child->image_kb = mmap(NULL, sizeof *child->image_kb, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (child->image_kb == MAP_FAILED ||
        (child->signals = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC)) < 0 ||
        pipe2(gate, O_CLOEXEC) < 0)
        return -errno;
    sigprocmask(SIG_BLOCK, &all, NULL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if ((child->pid = fork()) < 0) {
        int error = -errno;
        prctl(PR_SET_CHILD_SUBREAPER, 0);
        return error;
    }
    if (child->pid == 0) {
        close(gate[1]);
        wait_and_exec(child, gate[0], family);
    }
    close(gate[0]);
    child->gate = gate[1];
    let_go_of_descriptors(child);
    return 0;
}

void child_release(struct child *child)
{
    close(child->gate);
    child->gate = -1;
}

static bool is_for_child(const struct child *child, const struct signalfd_siginfo *signal)
{
    int number = (int)signal->ssi_signo;
    /* A terminal signals the whole process group, but tells only the session's leader of a hangup.
     * A timer that was set before this program's exec was meant for the command. */
    if (signal->ssi_code > 0)
        return number == SIGALRM ||
               ((number == SIGHUP || number == SIGCONT) && getsid(0) == getpid());
    /* The child has its own copy of what it sends to its group. */
    return (pid_t)signal->ssi_pid != getpid() && (pid_t)signal->ssi_pid != child->pid;
}

void child_imitate(int number)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    kill(getpid(), number);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &one, NULL);
}

/* The shell learns that the job has stopped only from this program. A debugger's or a throttle's
 * SIGSTOP is not copied, since its SIGCONT would go to the child alone; it is left unread, so that
 * a later Ctrl-Z gives the terminal back. */
static void follow_stop(struct child *child)
{
    siginfo_t stopped = {0};
    if (waitid(P_PID, (id_t)child->pid, &stopped, WSTOPPED | WNOHANG | WNOWAIT) < 0 ||
        !stopped.si_pid || (stopped.si_status == SIGSTOP && !child->stop_requested))
        return;
    waitid(P_PID, (id_t)child->pid, &(siginfo_t){0}, WSTOPPED | WNOHANG);
    child->stop_requested = false;
    child_imitate(stopped.si_status);
}

void child_relay(struct child *child)
{
    struct signalfd_siginfo signal;
    while (read(child->signals, &signal, sizeof signal) == sizeof signal) {
        int number = (int)signal.ssi_signo;
        if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU || number == SIGCONT)
            child->stop_requested = number != SIGCONT;
        if (number == SIGINT && (pid_t)signal.ssi_pid != getppid())
            child->caller_interrupted = getsid(getppid()) == getsid(0);
        if (number == SIGCHLD || !is_for_child(child, &signal))
            continue;
        if (signal.ssi_code == SI_QUEUE)
            sigqueue(child->pid, number, (union sigval){.sival_int = signal.ssi_int});
        else
            kill(child->pid, number);
    }
    follow_stop(child);
}
