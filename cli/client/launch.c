#include "cli/client/launch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/client/token.h"
#include "cli/files/beside.h"
#include "common/clock.h"
#include "proto/sender/identity.h"
#include "proto/sender/paths.h"

/* Long enough to open the printed address after a break. */
#define IDLE_S "1800"

enum { PATH_BYTES = PATHS_SOCKET_BYTES + 8 };

struct launch {
    const char *socket;
    bool any_port;
    char token[PATH_BYTES]; /* empty if the environment names one */
    char log[PATH_BYTES];
    int ready_fd, log_fd;
};

static bool is_set(const char *name)
{
    const char *value = getenv(name);
    return value && value[0];
}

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
        const char *path = getenv(names[i]);
        if (path && path[0] && path[0] != '/')
            return; /* made absolute, a socket's path might no longer fit */
    }
    if (chdir("/") != 0)
        perror("/");
}

static void close_others(void)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder) {
        for (long fd = sysconf(_SC_OPEN_MAX); --fd > STDERR_FILENO;)
            close((int)fd);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fd != dirfd(folder))
            close(fd);
    }
    closedir(folder);
}

static void take_descriptors(const struct launch *launch)
{
    /* Moved up first, since a caller with closed streams has them among the first three. */
    int ready = fcntl(launch->ready_fd, F_DUPFD, STDERR_FILENO + 1);
    int log = fcntl(launch->log_fd, F_DUPFD, STDERR_FILENO + 1);
    close(STDIN_FILENO);
    if (open("/dev/null", O_RDONLY) != STDIN_FILENO || dup2(ready, STDOUT_FILENO) < 0 ||
        dup2(log, STDERR_FILENO) < 0)
        _exit(EXIT_FAILURE);
    close_others();
}

static void reset_signals(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static _Noreturn void become_daemon(const struct launch *launch)
{
    take_descriptors(launch);
    reset_signals();
    forget_job();
    leave_folder();
    const char *words[10] = {"millimond", "--socket", launch->socket};
    const char **next = words + 3;
    if (!is_set("MILLIMON_EXIT_WHEN_IDLE"))
        *next++ = "--exit-when-idle=" IDLE_S;
    if (launch->any_port)
        *next++ = "--listen=127.0.0.1:0";
    if (launch->token[0]) {
        *next++ = "--token-file";
        *next = launch->token;
    }
    char path[PATH_MAX];
    if (beside_find("millimond", path))
        execv(path, (char *const *)words);
    execvp("millimond", (char *const *)words);
    dprintf(STDERR_FILENO, "cannot run millimond, from beside millimon or from PATH: %s\n",
            strerror(errno));
    _exit(EXIT_FAILURE);
}

static int detach(const struct launch *launch)
{
    pid_t middle = fork();
    if (middle < 0)
        return -errno;
    if (middle == 0) {
        setsid();
        pid_t daemon = fork();
        if (daemon == 0)
            become_daemon(launch);
        if (daemon < 0)
            dprintf(launch->log_fd, "cannot fork: %s\n", strerror(errno));
        _exit(EXIT_SUCCESS);
    }
    while (waitpid(middle, NULL, 0) < 0 && errno == EINTR)
        continue;
    return 0;
}

/* The daemon prints one line when it serves, and nothing more. -ECHILD: it exited. */
static int await_line(int fd, int64_t deadline_ms)
{
    for (int64_t left_ms; (left_ms = deadline_ms - clock_now_ms()) > 0;) {
        char first = 0;
        if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, (int)left_ms) > 0)
            return read(fd, &first, 1) == 1 ? 0 : -ECHILD;
    }
    return -ETIMEDOUT;
}

static int run(struct launch *launch, int64_t deadline_ms)
{
    int ready[2];
    if (pipe2(ready, O_CLOEXEC) != 0)
        return -errno;
    launch->ready_fd = ready[1];
    int error = detach(launch);
    close(ready[1]);
    if (!error)
        error = await_line(ready[0], deadline_ms);
    close(ready[0]);
    return error;
}

/* The daemon's exit status is lost by detaching, and its own words are the better cause. */
static int explain_exit(const struct launch *launch, struct text *cause)
{
    char log[384] = "";
    if (pread(launch->log_fd, log, sizeof log - 1, 0) <= 0)
        snprintf(log, sizeof log, "it exited without a word");
    log[strcspn(log, "\n")] = '\0';
    snprintf(cause->text, sizeof cause->text, "%s", log);
    if (strstr(log, "in use by another millimond"))
        return -EBUSY;
    return strstr(log, "--listen chooses") && !is_set("MILLIMON_LISTEN") ? -EADDRINUSE : -ECHILD;
}

static int fail(struct text *cause, const char *subject, int error)
{
    snprintf(cause->text, sizeof cause->text, "%s: %s", subject, strerror(-error));
    return error;
}

int launch_daemon(const char *socket, bool any_port, int64_t deadline_ms, struct text *cause)
{
    struct launch launch = {.socket = socket, .any_port = any_port};
    snprintf(launch.token, sizeof launch.token, "%s" TOKEN_SUFFIX, socket);
    if (is_set("MILLIMON_TOKEN_FILE")) {
        unlink(launch.token); /* it would end up in printed addresses */
        launch.token[0] = '\0';
    }
    int error = launch.token[0] ? token_provide(launch.token) : 0;
    if (error)
        return fail(cause, launch.token, error);

    snprintf(launch.log, sizeof launch.log, "%s" LAUNCH_LOG_SUFFIX, socket);
    unlink(launch.log);
    launch.log_fd = open(launch.log, O_RDWR | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
    if (launch.log_fd < 0)
        return fail(cause, launch.log, -errno);
    error = run(&launch, deadline_ms);
    if (error == -ECHILD)
        error = explain_exit(&launch, cause);
    else if (error)
        fail(cause, "millimond", error);
    close(launch.log_fd);
    return error;
}
