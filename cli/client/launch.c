#include "cli/client/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/client/token.h"
#include "cli/files/beside.h"
#include "cli/files/descriptors.h"
#include "common/clock.h"
#include "proto/sender/identity.h"
#include "proto/sender/paths.h"

/* Long enough to open the printed address after a break. */
#define IDLE_S "1800"

enum { PATH_BYTES = PATHS_SOCKET_BYTES + 8, MOST_CPUS = 8192 };

struct attempt {
    struct launch *launch;
    char token[PATH_BYTES]; /* empty if the environment names one */
    int ready_fd, log_fd;
};

/* The daemon serves later jobs too, so it must not look like a part of this one, to Millimon, a
 * batch system, a preloaded tool or systemd. */
static void forget_job(void)
{
    /* clang-format off */
    static const char *const prefixes[] = {
        "MILLIMON_JOB", "MILLIMON_SAMPL", "SLURM", "PMI", "OMPI_", "MV2_", "PBS_",
        "LSB_", "LD_PRELOAD=", "LISTEN_", "NOTIFY_SOCKET=", "WATCHDOG_", "JOURNAL_STREAM=",
        "STATE_DIRECTORY=", "MAKEFLAGS=", IDENTITY_FAMILY_VARIABLE};
    /* clang-format on */
    char **kept = environ;
    for (char **entry = environ; entry && *entry; entry++) {
        bool keep = true;
        for (size_t i = 0; i < sizeof prefixes / sizeof prefixes[0]; i++)
            keep = keep && strncmp(*entry, prefixes[i], strlen(prefixes[i])) != 0;
        if (keep)
            *kept++ = *entry;
    }
    if (kept)
        *kept = NULL;
}

/* The daemon leaves the working folder, which it would keep from being unmounted. */
static void leave_folder(void)
{
    static const char *const names[] = {"MILLIMON_SOCKET", "MILLIMON_STATE_DIR",
                                        "MILLIMON_TOKEN_FILE", "MILLIMON_TLS_CERT",
                                        "MILLIMON_TLS_KEY"};
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++) {
        const char *path = identity_variable(names[i]);
        if (path && path[0] != '/')
            return; /* made absolute, a socket's path might no longer fit */
    }
    if (chdir("/") != 0)
        perror("/");
}

/* Returns whether there is none now. Lifting a hard limit takes a privilege. */
static bool lift_limit(int resource)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    if (setrlimit(resource, &limit) == 0)
        return true;
    getrlimit(resource, &limit);
    setrlimit(resource, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    return limit.rlim_max == RLIM_INFINITY;
}

/* Those of one rank would hold for every job that the daemon serves. */
static void lift_limits(bool needs_room)
{
    cpu_set_t all[MOST_CPUS / CPU_SETSIZE];
    memset(all, 0xff, sizeof all);
    sched_setaffinity(0, sizeof all, all);
    lift_limit(RLIMIT_CPU);
    lift_limit(RLIMIT_FSIZE);
    lift_limit(RLIMIT_DATA);
    if (!lift_limit(RLIMIT_AS) && needs_room) {
        dprintf(STDERR_FILENO, "it would pass this job's ulimit -v on to other jobs\n");
        _exit(EXIT_FAILURE);
    }
}

static void take_descriptors(const struct attempt *attempt)
{
    /* Moved up first, since a caller with closed streams has them among the first three. */
    int ready = fcntl(attempt->ready_fd, F_DUPFD, STDERR_FILENO + 1);
    int log = fcntl(attempt->log_fd, F_DUPFD, STDERR_FILENO + 1);
    close(STDIN_FILENO);
    if (open("/dev/null", O_RDONLY) != STDIN_FILENO || dup2(ready, STDOUT_FILENO) < 0 ||
        dup2(log, STDERR_FILENO) < 0)
        _exit(EXIT_FAILURE);
    descriptors_close_others(-1, -1);
}

static _Noreturn void become_daemon(const struct attempt *attempt)
{
    const struct launch *launch = attempt->launch;
    take_descriptors(attempt);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    forget_job();
    leave_folder();
    lift_limits(launch->needs_room);
    const char *words[10] = {"millimond", "--socket", launch->socket};
    const char **next = words + 3;
    if (!identity_variable("MILLIMON_EXIT_WHEN_IDLE"))
        *next++ = "--exit-when-idle=" IDLE_S;
    if (launch->history) {
        *next++ = "--state-dir";
        *next++ = launch->history;
    }
    if (attempt->token[0]) {
        *next++ = "--token-file";
        *next = attempt->token;
    }
    char path[PATH_MAX];
    if (beside_find("millimond", path))
        execv(path, (char *const *)words);
    execvp("millimond", (char *const *)words);
    dprintf(STDERR_FILENO, "cannot run millimond, from beside millimon or from PATH: %s\n",
            strerror(errno));
    _exit(EXIT_FAILURE);
}

/* The daemon's pid is the first thing in the pipe. */
static int detach(const struct attempt *attempt)
{
    pid_t middle = fork();
    if (middle < 0)
        return -errno;
    if (middle == 0) {
        setsid();
        pid_t daemon = fork();
        if (daemon < 0)
            dprintf(attempt->log_fd, "cannot fork: %s\n", strerror(errno));
        if (daemon == 0 && write(attempt->ready_fd, &(pid_t){getpid()}, sizeof(pid_t)) > 0)
            become_daemon(attempt);
        _exit(EXIT_SUCCESS);
    }
    TEMP_FAILURE_RETRY(waitpid(middle, NULL, 0));
    return 0;
}

/* -ECHILD: the daemon has exited. */
static int await(int fd, void *bytes, size_t size, int64_t deadline_ms)
{
    for (int64_t left_ms; (left_ms = deadline_ms - clock_now_ms()) > 0;)
        if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, (int)left_ms) > 0)
            return read(fd, bytes, size) > 0 ? 0 : -ECHILD;
    return -ETIMEDOUT;
}

/* The daemon prints a line when it serves. */
static int run(struct attempt *attempt, int64_t deadline_ms)
{
    int ready[2];
    pid_t *pid = &attempt->launch->pid;
    if (pipe2(ready, O_CLOEXEC) != 0)
        return -errno;
    attempt->ready_fd = ready[1];
    int error = detach(attempt);
    close(ready[1]);
    error = error ? error : await(ready[0], pid, sizeof *pid, deadline_ms);
    error = error ? error : await(ready[0], &(char){0}, 1, deadline_ms);
    close(ready[0]);
    if (error == -ECHILD && *pid) {
        waitpid(*pid, NULL, 0); /* or a subreaper would count it as part of its job */
        *pid = 0;
    }
    return error;
}

/* Its last line is the cause. */
static int explain_exit(int log_fd, char cause[CAUSE_BYTES])
{
    char log[CAUSE_BYTES] = "it exited without a word\n";
    ssize_t size = pread(log_fd, log, sizeof log - 1, 0);
    log[size > 0 ? (size_t)size - 1 : strlen(log) - 1] = '\0';
    const char *last = strrchr(log, '\n') ? strrchr(log, '\n') + 1 : log;
    return fail(cause, strstr(last, PATHS_IN_USE) ? -EBUSY : -ECHILD, "cannot start a daemon: %s",
                last);
}

static int cannot_start(char cause[CAUSE_BYTES], const char *subject, int error)
{
    return fail(cause, error, "cannot start a daemon: %s: %s", subject, strerror(-error));
}

int launch_daemon(struct launch *launch, int64_t deadline_ms, char cause[CAUSE_BYTES])
{
    struct attempt attempt = {.launch = launch};
    launch->pid = 0;
    snprintf(attempt.token, sizeof attempt.token, "%s" TOKEN_SUFFIX, launch->socket);
    if (identity_variable("MILLIMON_TOKEN_FILE")) {
        unlink(attempt.token); /* it would end up in printed addresses */
        attempt.token[0] = '\0';
    }
    int error = attempt.token[0] ? token_provide(attempt.token) : 0;
    if (error)
        return cannot_start(cause, attempt.token, error);

    char log[PATH_BYTES];
    snprintf(log, sizeof log, "%s.log", launch->socket);
    unlink(log);
    attempt.log_fd = open(log, O_RDWR | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
    if (attempt.log_fd < 0)
        return cannot_start(cause, log, -errno);
    error = run(&attempt, deadline_ms);
    if (error)
        error = error == -ECHILD ? explain_exit(attempt.log_fd, cause)
                                 : cannot_start(cause, "millimond", error);
    close(attempt.log_fd);
    return error;
}
