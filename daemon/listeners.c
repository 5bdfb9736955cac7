#include "daemon/listeners.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/folder.h"
#include "daemon/log.h"
#include "daemon/service.h"

#define DEFAULT_LISTEN "127.0.0.1:6455"

enum { SOCKET_TYPE = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC };

/* The kernel lowers it to its own limit. SOMAXCONN is only 128 before glibc 2.31. */
enum { BACKLOG = 65535 };

static const struct listeners none = {.ingest.fd = -1, .http.fd = -1, .tcp_fd = -1, .ccs_fd = -1};

union address {
    struct sockaddr any;
    struct sockaddr_un local;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static bool is_loopback(const union address *address)
{
    if (address->any.sa_family == AF_INET)
        return ntohl(address->v4.sin_addr.s_addr) >> 24U == IN_LOOPBACKNET;
    return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

static void check_reach(union address address, const char *name, const struct options *options)
{
    if (!options->token_file && !is_loopback(&address))
        log_fatal("%s can be reached from other machines, so it needs --token-file", name);
}

/* The text has the form HOST:PORT. */
static union address resolve(const char *text)
{
    const char *colon = strrchr(text, ':');
    char host[NI_MAXHOST];
    int brackets = text[0] == '[' && colon[-1] == ']';
    snprintf(host, sizeof host, "%.*s", (int)(colon - text) - 2 * brackets, text + brackets);
    struct addrinfo *found = NULL;
    int status =
        getaddrinfo(host, colon + 1, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (status != 0)
        log_fatal("cannot listen on %s: %s", text, gai_strerror(status));
    union address address = {0};
    memcpy(&address, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return address;
}

static bool bind_tcp(int fd, const union address *address)
{
    return setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
           bind(fd, &address->any, sizeof address->v6) == 0 && listen(fd, BACKLOG) == 0;
}

/* Recording needs no port, so one that cannot be had is fatal only if it was typed just now. */
static int listen_tcp(const union address *address, const char *text, const char *flag,
                      bool was_typed)
{
    int fd = socket(address->any.sa_family, SOCKET_TYPE, 0);
    if (fd >= 0 && bind_tcp(fd, address))
        return fd;
    bool goes_on = !was_typed || getenv("NOTIFY_SOCKET") || getenv("LISTEN_PID");
    log_line(goes_on ? LOG_WARNING : LOG_ERR,
             "cannot listen on %s: %s; %s%s chooses another address", text, strerror(errno),
             goes_on ? "taking a free port on loopback, though " : "", flag);
    close(fd);
    fd = socket(AF_INET, SOCKET_TYPE, 0);
    union address any_port = {.v4 = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}}};
    if (!goes_on || !bind_tcp(fd, &any_port))
        exit(EXIT_FAILURE);
    return fd;
}

/* Returns where a socket is bound, and spells that as HOST:PORT. */
static union address describe(int fd, char text[LISTENERS_ADDRESS_BYTES])
{
    union address address = {0};
    socklen_t size = sizeof address;
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";
    getsockname(fd, &address.any, &size);
    getnameinfo(&address.any, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(text, LISTENERS_ADDRESS_BYTES, address.any.sa_family == AF_INET6 ? "[%s]:%s" : "%s:%s",
             host, port);
    return address;
}

static void open_tcp(struct listeners *listeners, const struct options *options)
{
    if (listeners->tcp_fd < 0) {
        const char *text = options->listen ? options->listen : DEFAULT_LISTEN;
        union address address = resolve(text);
        check_reach(address, text, options);
        listeners->tcp_fd = listen_tcp(&address, text, "--listen", options->listen_was_typed);
    }
    check_reach(describe(listeners->tcp_fd, listeners->address), listeners->address, options);
}

static void open_ccs(struct listeners *listeners, const struct options *options)
{
    union address address = resolve(options->ccs);
    if (!is_loopback(&address))
        log_fatal("CCS has no authentication, so --ccs takes a loopback address such as "
                  "127.0.0.1:6456, not %s",
                  options->ccs);
    listeners->ccs_fd = listen_tcp(&address, options->ccs, "--ccs", options->ccs_was_typed);
    describe(listeners->ccs_fd, listeners->ccs_address);
    if (options->token_file)
        log_line(LOG_WARNING,
                 "the token does not guard CCS: any user of this machine can read the "
                 "summed utilization of all jobs at %s",
                 listeners->ccs_address);
}

/* Removes a socket that a dead daemon left, or a link to one. A live one, or any other file, stays.
 */
static void clear_stale(const union address *address)
{
    const char *path = address->local.sun_path;
    struct stat file;
    bool is_there = stat(path, &file) == 0;
    if (is_there && !S_ISSOCK(file.st_mode))
        log_fatal("%s exists and is not a socket", path);
    int probe = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (is_there &&
        (connect(probe, &address->any, sizeof address->local) == 0 || errno != ECONNREFUSED))
        log_fatal("%s is in use by a running program", path);
    close(probe);
    unlink(path);
}

static bool is_in_place(const struct unix_listener *listener)
{
    struct stat file;
    return listener->inode && lstat(listener->path, &file) == 0 && file.st_ino == listener->inode;
}

/* Anyone who can reach the folder may connect: the peer's uid keeps users apart. */
static void open_unix(struct unix_listener *listener)
{
    union address address = {.local.sun_family = AF_UNIX};
    struct stat file;
    if (is_in_place(listener))
        return;
    memcpy(address.local.sun_path, listener->path, sizeof listener->path);
    clear_stale(&address);
    int fd = socket(AF_UNIX, SOCKET_TYPE, 0);
    mode_t mask = umask(0111);
    if (fd < 0 || bind(fd, &address.any, sizeof address.local) != 0 ||
        lstat(listener->path, &file) != 0 || listen(fd, BACKLOG) != 0)
        log_fatal("cannot listen on %s: %s", listener->path, strerror(errno));
    umask(mask);
    listener->inode = file.st_ino;
    if (listener->fd < 0) {
        listener->fd = fd;
    } else {
        dup3(fd, listener->fd, O_CLOEXEC);
        close(fd);
    }
}

void listeners_open_unix(struct listeners *listeners, const struct options *options)
{
    struct unix_listener *ingest = &listeners->ingest;
    struct unix_listener *http = &listeners->http;
    const size_t most = PATHS_SOCKET_BYTES - sizeof PATHS_HTTP_SUFFIX;
    bool was_passed = ingest->fd >= 0 && !ingest->inode;
    char usual[PATHS_SOCKET_BYTES];
    paths_user_socket(getenv(PATHS_RUNTIME_VARIABLE), usual);
    listeners->is_usual |= !options->socket || strcmp(options->socket, usual) == 0;
    if (!was_passed)
        snprintf(ingest->path, sizeof ingest->path, "%s",
                 listeners->is_usual ? usual : options->socket);
    if (strlen(ingest->path) > most)
        log_fatal("the socket's path is too long: at most %zu bytes fit; give a shorter --socket",
                  most);
    snprintf(http->path, sizeof http->path, "%.*s" PATHS_HTTP_SUFFIX, (int)most, ingest->path);
    if (!was_passed) {
        if (folder_make_for(ingest->path, listeners->is_usual || paths_is_in_tmp(ingest->path)) ==
            -EPERM)
            log_fatal("%s is not in a folder that only this user can write to; give --socket",
                      ingest->path);
        /* The lock keeps two daemons that start together from both finding the socket stale. */
        snprintf(listeners->lock.stem, sizeof listeners->lock.stem, "%s", ingest->path);
        if (!lock_take(&listeners->lock))
            log_fatal("%s", listeners->lock.error);
    }
    /* First, since a client that finds the other socket counts on this one. */
    if (http->fd < 0 || http->inode)
        open_unix(http);
    if (!was_passed)
        open_unix(ingest);
}

bool listeners_are_in_place(const struct listeners *listeners)
{
    return (!listeners->ingest.inode || is_in_place(&listeners->ingest)) &&
           (!listeners->http.inode || is_in_place(&listeners->http));
}

static void take_passed(struct listeners *listeners, int fd)
{
    union address address = {0};
    int listening = 0;
    getsockname(fd, &address.any, &(socklen_t){sizeof address - 1});
    getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &(socklen_t){sizeof listening});
    const char *extension =
        address.any.sa_family == AF_UNIX ? strrchr(address.local.sun_path, '.') : NULL;
    int *place = &listeners->tcp_fd;
    if (address.any.sa_family == AF_UNIX)
        place = extension && strcmp(extension, PATHS_HTTP_SUFFIX) == 0 ? &listeners->http.fd
                                                                       : &listeners->ingest.fd;
    if (!listening || *place >= 0 || fcntl(fd, F_SETFL, O_NONBLOCK) != 0)
        log_fatal("systemd may pass one listening stream socket each for programs, for "
                  "HTTP (named *" PATHS_HTTP_SUFFIX ") and for TCP");
    if (place == &listeners->ingest.fd)
        memcpy(listeners->ingest.path, address.local.sun_path, sizeof listeners->ingest.path - 1);
    *place = fd;
}

void listeners_close(struct listeners *listeners)
{
    if (is_in_place(&listeners->ingest))
        unlink(listeners->ingest.path);
    if (is_in_place(&listeners->http))
        unlink(listeners->http.path);
    int fds[] = {listeners->ingest.fd, listeners->http.fd, listeners->tcp_fd, listeners->ccs_fd};
    for (size_t i = 0; i < sizeof fds / sizeof fds[0]; i++)
        close(fds[i]);
    *listeners = none;
}

static void on_exiting(int status, void *listeners)
{
    (void)status;
    listeners_close(listeners);
}

void listeners_open(struct listeners *listeners, const struct options *options)
{
    *listeners = none;
    listeners->lock = LOCK_OF_SOCKET;
    on_exit(on_exiting, listeners);
    int passed = sd_listen_fds(1);
    for (int i = 0; i < passed; i++)
        take_passed(listeners, SD_LISTEN_FDS_START + i);
    open_tcp(listeners, options);
    if (options->ccs)
        open_ccs(listeners, options);
    listeners_open_unix(listeners, options);
}
