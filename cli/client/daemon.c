#include "cli/client/daemon.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/client/token.h"
#include "cli/files/beside.h"
#include "common/clock.h"
#include "proto/sender/identity.h"

/* Long enough to open the printed address after a break. */
#define IDLE_S "1800"

enum { PATH_BYTES = PATHS_SOCKET_BYTES + 8 };
enum { START_TIMEOUT_MS = 5000, LOCK_RETRY_MS = 3, LAUNCH_RETRY_MS = 40 };

/* NULL if it is empty. */
static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] ? value : NULL;
}

int daemon_identify(const char *socket_path, pid_t *pid, uid_t *uid)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", socket_path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    struct ucred peer = {0};
    int error = 0;
    if (connect(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0)
        error = -errno;
    close(fd);
    *pid = peer.pid;
    *uid = peer.uid;
    return error;
}

/* 0 if a daemon is there, -ENOENT if one could be started there. */
static int probe(const char *path, bool must_be_own)
{
    pid_t pid = 0;
    uid_t uid = 0;
    int error = daemon_identify(path, &pid, &uid);
    if (!error && must_be_own && uid != geteuid())
        return -EPERM;
    return error == -EAGAIN ? 0 : error == -ECONNREFUSED ? -ENOENT : error;
}

int daemon_find(struct daemon_address *address)
{
    *address = (struct daemon_address){0};
    const char *given = variable("MILLIMON_SOCKET");
    if (given)
        snprintf(address->socket, sizeof address->socket, "%s", given);
    else
        paths_user_socket(address->socket);
    const size_t most = PATHS_SOCKET_BYTES - sizeof PATHS_HTTP_SUFFIX;
    int error = strlen(address->socket) > most ? -ENAMETOOLONG : probe(address->socket, !given);
    if (error && !given && probe(PATHS_SYSTEM_SOCKET, false) == 0) {
        snprintf(address->socket, sizeof address->socket, PATHS_SYSTEM_SOCKET);
        return 0;
    }
    if (error == -ENAMETOOLONG)
        return fail(address->error, error,
                    "the socket's path is too long: at most %zu bytes fit; set a shorter "
                    "MILLIMON_SOCKET",
                    most);
    if (error)
        return fail(address->error, error, "cannot connect to %s: %s", address->socket,
                    error == -EPERM ? "another user listens there" : strerror(-error));
    return 0;
}

static int prepare_folder(struct daemon_address *address)
{
    char copy[PATHS_SOCKET_BYTES];
    memcpy(copy, address->socket, sizeof copy);
    for (char *slash = copy; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(copy, 0700) != 0 && errno != EEXIST)
            return fail(address->error, -errno, "cannot create %s: %s", copy, strerror(errno));
    }
    /* Under /tmp, anyone could have made it first. */
    const char *folder = dirname(copy);
    struct stat file;
    if (!variable("MILLIMON_SOCKET") && (lstat(folder, &file) != 0 || !S_ISDIR(file.st_mode) ||
                                         file.st_uid != geteuid() || (file.st_mode & 022U)))
        return fail(address->error, -EPERM,
                    "%s is not a folder that only this user can write to; set MILLIMON_SOCKET",
                    folder);
    return 0;
}

/* One attempt at starting the daemon. */
struct launch {
    const char *socket;
    bool any_port;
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
        const char *path = variable(names[i]);
        if (path && path[0] != '/')
            return; /* made absolute, a socket's path might no longer fit */
    }
    if (chdir("/") != 0)
        perror("/");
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
    DIR *folder = opendir("/proc/self/fd");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fd != dirfd(folder))
            close(fd);
    }
}

static _Noreturn void become_daemon(const struct launch *launch)
{
    take_descriptors(launch);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    forget_job();
    leave_folder();
    const char *words[10] = {"millimond", "--socket", launch->socket};
    const char **next = words + 3;
    if (!variable("MILLIMON_EXIT_WHEN_IDLE"))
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

/* The daemon's exit status is lost by detaching, and its own words are the better cause.
 * -EADDRINUSE: it could not have the default port. -EBUSY: another daemon holds the state folder or
 * the socket. */
static int explain_exit(struct daemon_address *address, int log_fd)
{
    char log[384] = "";
    if (pread(log_fd, log, sizeof log - 1, 0) <= 0)
        snprintf(log, sizeof log, "it exited without a word");
    log[strcspn(log, "\n")] = '\0';
    bool lacks_port = strstr(log, "--listen chooses") && !variable("MILLIMON_LISTEN");
    int error = strstr(log, "in use by another millimond") ? -EBUSY
                : lacks_port                               ? -EADDRINUSE
                                                           : -ECHILD;
    return fail(address->error, error, "cannot start a daemon: %s", log);
}

static int cannot_start(struct daemon_address *address, const char *subject, int error)
{
    return fail(address->error, error, "cannot start a daemon: %s: %s", subject, strerror(-error));
}

/* Waits until it serves or gives up. */
static int launch_daemon(struct daemon_address *address, bool any_port, int64_t deadline_ms)
{
    struct launch launch = {.socket = address->socket, .any_port = any_port};
    snprintf(launch.token, sizeof launch.token, "%s" TOKEN_SUFFIX, address->socket);
    if (variable("MILLIMON_TOKEN_FILE")) {
        unlink(launch.token); /* it would end up in printed addresses */
        launch.token[0] = '\0';
    }
    int error = launch.token[0] ? token_provide(launch.token) : 0;
    if (error)
        return cannot_start(address, launch.token, error);

    char log[PATH_BYTES];
    snprintf(log, sizeof log, "%s.log", address->socket);
    unlink(log);
    launch.log_fd = open(log, O_RDWR | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
    if (launch.log_fd < 0)
        return cannot_start(address, log, -errno);
    error = run(&launch, deadline_ms);
    if (error)
        error = error == -ECHILD ? explain_exit(address, launch.log_fd)
                                 : cannot_start(address, "millimond", error);
    close(launch.log_fd);
    return error;
}

static int start(struct daemon_address *address, int64_t deadline_ms)
{
    bool any_port = false;
    for (;;) {
        int error = launch_daemon(address, any_port, deadline_ms);
        if (!error || probe(address->socket, !variable("MILLIMON_SOCKET")) == 0)
            return 0;
        if (error == -EADDRINUSE && !any_port)
            any_port = true;
        else if (error == -EBUSY && clock_now_ms() + 4 * LAUNCH_RETRY_MS < deadline_ms)
            clock_pause_ms(LAUNCH_RETRY_MS); /* one that is exiting has yet to let go */
        else
            return error;
    }
}

/* Waiters poll, so that a holder that is stopped cannot hang them. */
static int start_once(struct daemon_address *address, int lock)
{
    int64_t deadline_ms = clock_now_ms() + START_TIMEOUT_MS;
    for (;;) {
        /* Where locks do not work at all, the daemon's own fails too, and it says why. */
        bool held = flock(lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
        if (probe(address->socket, !variable("MILLIMON_SOCKET")) == 0)
            return 0;
        if (held)
            return start(address, deadline_ms);
        if (clock_now_ms() > deadline_ms)
            return fail(address->error, -ETIMEDOUT,
                        "another millimon is taking too long to start the daemon at %s",
                        address->socket);
        clock_pause_ms(LOCK_RETRY_MS);
    }
}

int daemon_ensure(struct daemon_address *address)
{
    int error = daemon_find(address);
    if (error != -ENOENT)
        return error;
    error = prepare_folder(address);
    if (error)
        return error;
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "%s.start", address->socket);
    int lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (lock < 0)
        return fail(address->error, -errno, "cannot start a daemon at %s: %s", address->socket,
                    strerror(errno));
    error = start_once(address, lock);
    close(lock);
    return error;
}
