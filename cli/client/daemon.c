#include "cli/client/daemon.h"

#include <errno.h>
#include <fcntl.h>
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
#include "common/folder.h"
#include "proto/sender/identity.h"
#include "proto/sender/sender.h"

#define SPARE_SUFFIX ".spare"

enum {
    MOST_SOCKET_BYTES = PATHS_SOCKET_BYTES - sizeof PATHS_HTTP_SUFFIX,
    START_MS = 5000,
    EXITING_MS = 2000, /* that a job waits for another daemon to let go of the history */
    ANSWER_S = 3,
    LOCK_RETRY_MS = 3,
    LAUNCH_RETRY_MS = 40,
};

static bool is_spare(const char *socket)
{
    const char *suffix = strrchr(socket, '.');
    return suffix && strcmp(suffix, SPARE_SUFFIX) == 0;
}

/* The user may name another user's socket, but what is at a default place could be anyone's. */
static bool must_be_own(const char *socket)
{
    const char *given = identity_variable("MILLIMON_SOCKET");
    return !given || strncmp(socket, given, strlen(given)) != 0 || paths_is_in_tmp(socket);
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
static int probe(const char *socket, bool own)
{
    pid_t pid = 0;
    uid_t uid = 0;
    int error = daemon_identify(socket, &pid, &uid);
    if (!error && own && uid != geteuid())
        return -EPERM;
    return error == -EAGAIN ? 0 : error == -ECONNREFUSED ? -ENOENT : error;
}

bool daemon_answers(const char *socket)
{
    static const char request[] = "GET /healthz HTTP/1.0\r\n\r\n";
    int fd =
        sender_connect(path_with(socket, PATHS_HTTP_SUFFIX).text, SENDER_TRUST_BY_PATH, ANSWER_S);
    bool answers = fd >= 0 && sender_write(fd, request, sizeof request - 1, -1) > 0 &&
                   read(fd, &(char){0}, 1) == 1;
    close(fd);
    return answers;
}

/* Makes that the address, and looks there. */
static int look_at(struct daemon_address *address, const char *socket)
{
    snprintf(address->socket, sizeof address->socket, "%s", socket);
    address->is_spare = is_spare(socket);
    if (strlen(socket) > MOST_SOCKET_BYTES)
        return fail(address->error, -ENAMETOOLONG,
                    "the socket's path is too long: at most %d bytes fit; set a shorter "
                    "MILLIMON_SOCKET",
                    MOST_SOCKET_BYTES);
    int error = probe(socket, must_be_own(socket));
    return error ? fail(address->error, error, "cannot connect to %s: %s", socket,
                        error == -EPERM ? "another user listens there" : strerror(-error))
                 : 0;
}

static struct path own_socket(void)
{
    const char *given = identity_variable("MILLIMON_SOCKET");
    struct path path = path_with(given ? given : "", "");
    if (!given)
        paths_user_socket(identity_variable(PATHS_RUNTIME_VARIABLE), path.text);
    return path;
}

int daemon_find(struct daemon_address *address)
{
    *address = (struct daemon_address){0};
    int error = look_at(address, own_socket().text);
    if (!error || identity_variable("MILLIMON_SOCKET") || probe(PATHS_SYSTEM_SOCKET, false) != 0)
        return error;
    *address = (struct daemon_address){.socket = PATHS_SYSTEM_SOCKET};
    return 0;
}

/* The other path in a daemon's note, or "". */
static const char *partner_in(const char *note)
{
    const char *words = strstr(note, PATHS_NOTE_PARTNER);
    return words ? words + strlen(PATHS_NOTE_PARTNER) : "";
}

void daemon_read_note(const char *socket, struct daemon_note *note)
{
    char text[PATH_MAX] = "";
    if (!realpath(socket, text))
        snprintf(text, sizeof text, "%s", socket);
    int fd = open(path_with(text, PATHS_LOCK_SUFFIX).text, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    struct stat file;
    ssize_t size =
        fstat(fd, &file) == 0 && file.st_uid == geteuid() ? read(fd, text, sizeof text - 1) : 0;
    close(fd);
    if (size <= 0)
        return;
    text[size] = '\0';
    snprintf(note->history, sizeof note->history, "%s", partner_in(text));
    note->is_on_demand = strstr(text, PATHS_NOTE_ON_DEMAND PATHS_NOTE_PARTNER) != NULL;
}

/* A login and a batch job can look for one history's daemon at different paths. Links lead every
 * client from this one to the daemon that is there already. */
static bool link_to(const char *socket, const char *holder)
{
    static const char *const suffixes[] = {PATHS_HTTP_SUFFIX, ""};
    bool is_there = probe(holder, true) == 0;
    if (probe(socket, must_be_own(socket)) == 0)
        return true; /* and it may be the holder's own */
    for (size_t i = 0; is_there && i < 2; i++) {
        struct path link = path_with(socket, suffixes[i]);
        struct stat file;
        if (stat(link.text, &file) != 0 || S_ISSOCK(file.st_mode))
            unlink(link.text);
        is_there = symlink(path_with(holder, suffixes[i]).text, link.text) == 0;
    }
    return is_there;
}

static int launch_or_join(struct daemon_address *address, struct launch *launch, int64_t give_up_ms)
{
    for (;;) {
        int error = launch_daemon(launch, clock_now_ms() + START_MS, address->error);
        const char *note = strstr(address->error, PATHS_IN_USE);
        address->started = launch->pid;
        if (!error || link_to(address->socket, note ? partner_in(note) : ""))
            return 0;
        if (error != -EBUSY || clock_now_ms() >= give_up_ms)
            return error;
        clock_pause_ms(LAUNCH_RETRY_MS); /* it may be starting, exiting, or mending its socket */
    }
}

/* `patience_ms` is for a daemon that holds the history and cannot be reached. */
static int start(struct daemon_address *address, struct launch launch, int64_t patience_ms)
{
    const char *socket = launch.socket = address->socket;
    struct path history = path_with(socket, ".history");
    if (address->is_spare)
        launch = (struct launch){.socket = socket, .history = history.text};
    int error = folder_make_for(socket, must_be_own(socket));
    if (error == -EPERM)
        return fail(address->error, error,
                    "%s is not in a folder that only this user can write to; set MILLIMON_SOCKET",
                    socket);
    int flags = O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW;
    int lock = error ? -1 : open(path_with(socket, ".start").text, flags, 0600);
    if (lock < 0)
        return fail(address->error, error ? error : -errno, "cannot start a daemon at %s: %s",
                    socket, strerror(error ? -error : errno));
    /* Waiters poll, so that a holder that is stopped cannot hang them. */
    for (int64_t start_ms = clock_now_ms();; clock_pause_ms(LOCK_RETRY_MS)) {
        /* Where locks do not work at all, the daemon's own fails too, and it says why. */
        bool held = flock(lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
        if (probe(socket, must_be_own(socket)) == 0)
            error = 0;
        else if (held)
            error = launch_or_join(address, &launch, start_ms + patience_ms);
        else if (clock_now_ms() > start_ms + START_MS)
            error = fail(address->error, -ETIMEDOUT,
                         "another millimon is taking too long to start the daemon at %s", socket);
        else
            continue;
        close(lock);
        return error;
    }
}

static bool is_in_a_job(void)
{
    char key[2];
    identity_job_key(key, sizeof key);
    return key[0] || identity_rank() >= 0;
}

static int ensure_at(struct daemon_address *address, const char *socket,
                     enum daemon_purpose purpose)
{
    int error = look_at(address, socket);
    if (!error && purpose == DAEMON_TO_KEEP && !daemon_answers(socket))
        return fail(address->error, -ETIMEDOUT, "the daemon at %s does not answer", socket);
    if (error != -ENOENT)
        return error;
    /* A spare that runs has waited already. */
    bool waits = probe(path_with(socket, SPARE_SUFFIX).text, true) != 0;
    struct launch launch = {.needs_room = purpose != DAEMON_TO_ASK && is_in_a_job()};
    return start(address, launch, !waits ? 0 : purpose == DAEMON_TO_ASK ? START_MS : EXITING_MS);
}

static struct path spare_under(const char *folder)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/millimon-%u/millimon.sock" SPARE_SUFFIX,
             folder && folder[0] == '/' ? folder : "/tmp", geteuid());
    return path;
}

int daemon_ensure(struct daemon_address *address, enum daemon_purpose purpose)
{
    struct path own = own_socket();
    if (daemon_find(address) == 0 &&
        (purpose != DAEMON_TO_KEEP ||
         (strcmp(address->socket, own.text) != 0 && daemon_answers(address->socket))))
        return 0;
    int error = ensure_at(address, own.text, purpose);
    const struct path spares[] = {path_with(own.text, SPARE_SUFFIX),
                                  spare_under(identity_variable("TMPDIR")),
                                  spare_under("/dev/shm")};
    size_t count = purpose == DAEMON_TO_KEEP ? sizeof spares / sizeof spares[0]
                   : purpose == DAEMON_TO_RECORD
                       ? 1
                       : access(path_with(spares[0].text, ".history").text, F_OK) == 0;
    for (size_t i = 0; error && i < count; i++) {
        struct daemon_address spare = {0};
        if (ensure_at(&spare, spares[i].text, purpose) != 0)
            continue;
        memcpy(spare.error, address->error, sizeof spare.error);
        *address = spare;
        return 0;
    }
    return error;
}

int daemon_restart(struct daemon_address *address, const char *history, int64_t patience_ms)
{
    struct path socket = address->is_spare ? path_with(address->socket, "") : own_socket();
    int error = look_at(address, socket.text);
    address->started = 0;
    return error == -ENOENT ? start(address, (struct launch){.history = history}, patience_ms)
                            : error;
}
