#include "cli/bench/stopwatch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "cli/observe/tree/procfs.h"
#include "common/clock.h"

/* From SIGTERM to SIGKILL: a launcher may have work on other machines to end. */
#define GRACE_NS NS_PER_S

struct watch {
    pid_t program; /* 0 once it has been reaped */
    int signals;
    int64_t start_ns;
    struct reading reading;
};

static double seconds(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static void pass_variables(void)
{
    const size_t skip = sizeof STOPWATCH_PASS_PREFIX - 1;
    for (char **entry = environ; *entry; entry++)
        if (strncmp(*entry, STOPWATCH_PASS_PREFIX, skip) == 0)
            *entry += skip;
}

static _Noreturn void become_program(char **words)
{
    /* In a session of its own, neither the terminal nor its "kill 0" reaches past it. */
    setsid();
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvp(words[0], words);
    dprintf(STDERR_FILENO, "cannot run %s: %s\n", words[0], strerror(errno));
    _exit(127);
}

/* Reaps the children that have exited. Returns whether any is left. */
static bool reap(struct watch *watch)
{
    int status = 0;
    pid_t pid = 0;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        if (pid != watch->program)
            continue;
        watch->reading.wall_s = (double)(clock_now_ns() - watch->start_ns) / NS_PER_S;
        watch->reading.wait_status = status;
        watch->program = 0;
    }
    return pid == 0;
}

/* `owner` is the socket, or -1 to take no notice of it. A deadline of 0 is none. */
static enum stopwatch_end await(struct watch *watch, int owner, int64_t deadline_ns)
{
    for (reap(watch); watch->program; reap(watch)) {
        int64_t left_ns = deadline_ns - clock_now_ns();
        if (deadline_ns && left_ns <= 0)
            return STOPWATCH_TIMED_OUT;
        struct timespec left = {left_ns / NS_PER_S, left_ns % NS_PER_S};
        struct pollfd watched[] = {{watch->signals, POLLIN, 0}, {owner, POLLIN, 0}};
        ppoll(watched, 2, deadline_ns ? &left : NULL, NULL);
        struct signalfd_siginfo signal;
        if (watched[1].revents ||
            (read(watch->signals, &signal, sizeof signal) > 0 && signal.ssi_signo != SIGCHLD))
            return STOPWATCH_STOPPED;
    }
    return STOPWATCH_EXITED;
}

/* The orphans of each generation become this process's children, whatever session they made. Only
 * unreaped children are signalled, so no pid can have gone to a stranger. */
static void end_descendants(struct watch *watch)
{
    struct pids children = {0};
    for (size_t killed = 1; killed && reap(watch);) {
        killed = children.count = 0;
        procfs_search_children(getpid(), &children);
        for (size_t i = 0; i < children.count; i++) {
            kill(-children.items[i], SIGKILL);
            if (kill(children.items[i], SIGKILL) == 0)
                children.items[killed++] = children.items[i];
        }
        for (size_t i = 0; i < killed; i++)
            waitpid(children.items[i], NULL, 0);
    }
    free(children.items);
}

static int take_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    sigaddset(&set, SIGHUP);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

int main(int argc, char **argv)
{
    if (argc < 3 || fcntl(STOPWATCH_FD, F_SETFD, FD_CLOEXEC) != 0) {
        fputs(STOPWATCH_NAME " is a part of millimon bench\n", stderr);
        return 2;
    }
    int64_t timeout_ns = strtoll(argv[1], NULL, 10);
    pass_variables();
    struct watch watch = {.signals = take_signals(), .start_ns = clock_now_ns()};
    if (watch.signals < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 ||
        (watch.program = fork()) < 0) {
        perror(STOPWATCH_NAME);
        return EXIT_FAILURE;
    }
    if (watch.program == 0)
        become_program(argv + 2);

    watch.reading.end = await(&watch, STOPWATCH_FD, timeout_ns ? watch.start_ns + timeout_ns : 0);
    if (watch.program) {
        if (kill(-watch.program, SIGTERM) != 0)
            kill(watch.program, SIGTERM); /* it has yet to make its session */
        await(&watch, -1, clock_now_ns() + GRACE_NS);
    }
    end_descendants(&watch);

    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    watch.reading.cpu_s = seconds(usage.ru_utime) + seconds(usage.ru_stime);
    watch.reading.peak_rss_kb = (double)usage.ru_maxrss;
    return send(STOPWATCH_FD, &watch.reading, sizeof watch.reading, MSG_NOSIGNAL) < 0;
}
