#include "cli/client/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "cli/client/launch.h"
#include "common/clock.h"

enum { START_TIMEOUT_MS = 5000, LOCK_RETRY_MS = 3, LAUNCH_RETRY_MS = 40 };

__attribute__((format(printf, 3, 4))) static int fail(struct daemon_address *address, int error,
                                                      const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(address->error, sizeof address->error, format, arguments);
    va_end(arguments);
    return error;
}

static const char *given_socket(void)
{
    const char *path = getenv("MILLIMON_SOCKET");
    return path && path[0] ? path : NULL;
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
    const char *given = given_socket();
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
        return fail(address, error,
                    "the socket's path is too long: at most %zu bytes fit; set a shorter "
                    "MILLIMON_SOCKET",
                    most);
    if (error)
        return fail(address, error, "cannot connect to %s: %s", address->socket,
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
            return fail(address, -errno, "cannot create %s: %s", copy, strerror(errno));
    }
    /* Under /tmp, anyone could have made it first. */
    const char *folder = dirname(copy);
    struct stat file;
    if (!given_socket() && (lstat(folder, &file) != 0 || !S_ISDIR(file.st_mode) ||
                            file.st_uid != geteuid() || (file.st_mode & 022U)))
        return fail(address, -EPERM,
                    "%s is not a folder that only this user can write to; set MILLIMON_SOCKET",
                    folder);
    return 0;
}

static int start(struct daemon_address *address, int64_t deadline_ms)
{
    bool any_port = false;
    for (;;) {
        struct text cause;
        int error = launch_daemon(address->socket, any_port, deadline_ms, &cause);
        if (!error || probe(address->socket, !given_socket()) == 0)
            return 0;
        if (error == -EADDRINUSE && !any_port)
            any_port = true;
        else if (error == -EBUSY && clock_now_ms() + 4 * LAUNCH_RETRY_MS < deadline_ms)
            clock_pause_ms(LAUNCH_RETRY_MS); /* one that is exiting has yet to let go */
        else
            return fail(address, error, "cannot start a daemon: %s", cause.text);
    }
}

/* Waiters poll, so that a holder that is stopped cannot hang them. */
static int start_once(struct daemon_address *address, int lock)
{
    int64_t deadline_ms = clock_now_ms() + START_TIMEOUT_MS;
    for (;;) {
        /* Where locks do not work at all, the daemon's own fails too, and it says why. */
        bool held = flock(lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
        if (probe(address->socket, !given_socket()) == 0)
            return 0;
        if (held)
            return start(address, deadline_ms);
        if (clock_now_ms() > deadline_ms)
            return fail(address, -ETIMEDOUT,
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
    char path[PATHS_SOCKET_BYTES + 8];
    snprintf(path, sizeof path, "%s.start", address->socket);
    int lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (lock < 0)
        return fail(address, -errno, "cannot start a daemon at %s: %s", address->socket,
                    strerror(errno));
    error = start_once(address, lock);
    close(lock);
    return error;
}
