#include "daemon/http/server/http.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <utlist.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "daemon/log.h"

enum {
    USER_SHARE = 4, /* one user of the Unix socket gets this fraction of its connections */
    /* For the headers of a request and its reply. libmicrohttpd clears all of it after each. */
    CONNECTION_BYTES = 16384,
    ACCEPTS_PER_TURN = 64,
    REST_MS = 250, /* how long a refusal lingers, and accepting pauses after a failure */
    LINGERING_MAX = 16,
    GIVE_WAY_MS = 3,
};

struct server {
    struct http *http;
    bool local;
    struct MHD_Daemon *daemon;
    uv_poll_t poll;     /* on libmicrohttpd's epoll descriptor */
    uv_timer_t timeout; /* for idle connections */
    uv_idle_t soon;     /* for work that is ready: a 0 ms timer would starve all I/O */
    struct http_connection *connections; /* a utlist list */
    size_t connection_count;
    struct peer joining; /* during MHD_add_connection, which takes no context */
    bool has_warned;     /* that a peer's user could not be found */

    /* At its own limit libmicrohttpd would leave connections waiting, and it cannot tell users
     * apart. So they are accepted here. */
    int fd;
    uv_poll_t listener;
    uv_timer_t rest;
    /* Given up when descriptors run out, so that a connection can still be taken and refused. */
    int spare_fd;
    /* Refused, and kept open a moment: a client whose request cannot be sent reads no answer. */
    int lingering[LINGERING_MAX];
    size_t lingering_count;
};

static void run(struct server *server);
static void on_readable(uv_poll_t *poll, int status, int events);

static void on_soon(uv_idle_t *idle)
{
    run(idle->data);
}

static void on_timeout(uv_timer_t *timer)
{
    run(timer->data);
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    run(poll->data);
}

static void run_soon(struct server *server)
{
    uv_idle_start(&server->soon, on_soon);
}

static void run(struct server *server)
{
    uv_idle_stop(&server->soon);
    server->http->is_serving = true;
    MHD_run(server->daemon);
    server->http->is_serving = false;
    MHD_UNSIGNED_LONG_LONG timeout_ms = 0;
    if (MHD_get_timeout(server->daemon, &timeout_ms) != MHD_YES)
        uv_timer_stop(&server->timeout);
    else if (timeout_ms == 0)
        run_soon(server);
    else
        uv_timer_start(&server->timeout, on_timeout, timeout_ms, 0);
}

static bool has_room(const struct server *server, struct peer peer)
{
    /* Each socket has the limit to itself, so neither can starve the other. */
    uint64_t limit = server->http->model->limits.http_connections;
    if (server->connection_count >= limit)
        return false;
    if (!peer.local)
        return true;
    uint64_t held = 0;
    for (const struct http_connection *other = server->connections; other; other = other->next)
        held += other->peer.uid == peer.uid;
    return held == 0 || held < limit / USER_SHARE;
}

/* Sets `joining`. False if that failed for a cause that may pass. */
static bool identify(struct server *server, int fd)
{
    server->joining = (struct peer){server->local, PEER_UNKNOWN};
    if (server->local) {
        struct ucred user = {0};
        int status = getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &user, &(socklen_t){sizeof user});
        server->joining.uid = user.uid;
        return status == 0;
    }
    if (server->http->access.tokens.own || view_is_whole(&server->http->model->unguarded))
        return true;
    int error = peer_find_uid(fd, &server->joining.uid);
    if (error == -EMFILE || error == -ENFILE)
        return false;
    if (error && !server->has_warned)
        log_line(LOG_WARNING,
                 "cannot tell which user made a TCP connection (sock_diag: %s), so it is not shown "
                 "what was recorded behind a token; use the Unix socket, or --token-file",
                 strerror(-error));
    server->has_warned |= error != 0;
    return true;
}

/* Takes the descriptor and returns true, or leaves it to be refused. */
static bool admit(struct server *server, int fd, const struct sockaddr *address, socklen_t size)
{
    if (!identify(server, fd) || !has_room(server, server->joining))
        return false;
    /* It takes the descriptor even when it fails. */
    if (MHD_add_connection(server->daemon, fd, address, size) != MHD_YES)
        server->http->model->counters.http_connections_refused++;
    run_soon(server);
    return true;
}

/* Unread input would turn the close into a reset, which may overtake the refusal. */
static void close_lingering(struct server *server)
{
    while (server->lingering_count > 0) {
        char discarded[4096];
        int fd = server->lingering[--server->lingering_count];
        (void)recv(fd, discarded, sizeof discarded, MSG_DONTWAIT);
        close(fd);
    }
}

static void restore_spare(struct server *server)
{
    if (server->spare_fd < 0)
        server->spare_fd = eventfd(0, EFD_CLOEXEC);
}

static void on_rested(uv_timer_t *timer)
{
    struct server *server = timer->data;
    close_lingering(server);
    restore_spare(server);
    uv_poll_start(&server->listener, UV_READABLE, on_readable);
}

static void refuse(struct server *server, int fd)
{
    static const char body[] =
        "{\"error\":\"too many connections; close some or try again later\"}\n";
    server->http->model->counters.http_connections_refused++;
    if (server->local || !server->http->tls_cert) {
        char text[512];
        int size = snprintf(text, sizeof text,
                            "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\n"
                            "Retry-After: 1\r\nCache-Control: no-store\r\n"
                            "X-Content-Type-Options: nosniff\r\n"
                            "Content-Type: application/json\r\nContent-Length: %zu\r\n\r\n%s",
                            sizeof body - 1, body);
        (void)send(fd, text, (size_t)size, MSG_NOSIGNAL | MSG_DONTWAIT);
    }
    shutdown(fd, SHUT_WR);
    if (server->lingering_count == LINGERING_MAX)
        close_lingering(server);
    server->lingering[server->lingering_count++] = fd;
    uv_timer_start(&server->rest, on_rested, REST_MS, 0);
}

static int accept_one(struct server *server)
{
    struct sockaddr_storage storage;
    struct sockaddr *address = (struct sockaddr *)&storage;
    socklen_t size = sizeof storage;
    int fd = accept4(server->fd, address, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    bool uses_spare = fd < 0 && (errno == EMFILE || errno == ENFILE) && server->spare_fd >= 0;
    if (uses_spare) {
        close(server->spare_fd);
        server->spare_fd = -1;
        fd = accept4(server->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    }
    int error = fd < 0 ? -errno : 0;
    if (fd >= 0 && (uses_spare || !admit(server, fd, address, size)))
        refuse(server, fd);
    if (uses_spare) {
        close_lingering(server);
        restore_spare(server);
    }
    return error;
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct server *server = poll->data;
    int error = status;
    restore_spare(server);
    for (unsigned i = 0; i < ACCEPTS_PER_TURN && error == 0; i++)
        error = accept_one(server);
    if (error == 0 || error == -EAGAIN || error == -EINTR || error == -ECONNABORTED)
        return;
    /* The socket stays readable, so trying again at once would spin. */
    uv_poll_stop(poll);
    uv_timer_start(&server->rest, on_rested, REST_MS, 0);
}

static void on_connection(void *context, struct MHD_Connection *handle, void **slot,
                          enum MHD_ConnectionNotificationCode code)
{
    struct server *server = context;
    struct http_connection *connection = *slot;
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        *slot = connection = alloc_zeroed(1, sizeof *connection);
        int fd = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        *connection = (struct http_connection){server->http, server, run_soon,
                                               handle,       fd,     .peer = server->joining};
        DL_APPEND(server->connections, connection);
        server->connection_count++;
        server->http->connection_count++;
    } else {
        DL_DELETE(server->connections, connection);
        server->connection_count--;
        server->http->connection_count--;
        free(connection->target);
        free(connection);
    }
}

static struct http_connection *connection_of(struct MHD_Connection *handle)
{
    return MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void *on_target(void *context, const char *target, struct MHD_Connection *handle)
{
    (void)context;
    struct http_connection *connection = connection_of(handle);
    free(connection->target);
    connection->target = alloc_text(target ? target : "");
    /* libmicrohttpd goes on to split the query in this same buffer, and 0.9.75 never answers if
     * the arguments outgrow its pool. Only the copy is used, so leave it none. */
    char *query = target ? strchr(target, '?') : NULL;
    if (query)
        query[1] = '\0';
    return NULL;
}

static http_result on_request(void *context, struct MHD_Connection *handle, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **slot)
{
    (void)context;
    (void)path;
    (void)version;
    (void)upload;
    /* An answer on the first call would end keep-alive, and no route reads a body. */
    if (!*slot)
        *slot = request_create(connection_of(handle));
    else if (*upload_size > 0)
        *upload_size = 0;
    else
        return request_serve(*slot, method);
    return MHD_YES;
}

static void on_completed(void *context, struct MHD_Connection *handle, void **slot,
                         enum MHD_RequestTerminationCode code)
{
    (void)context;
    (void)handle;
    (void)code;
    if (*slot)
        request_end(*slot);
    *slot = NULL;
}

static struct MHD_Daemon *start_daemon(struct server *server, const char *tls_cert)
{
    unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_NO_LISTEN_SOCKET;
    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)tls_cert},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, server->http->tls_key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, NULL},
    };
    if (tls_cert)
        flags |= MHD_USE_TLS;
    else
        tls[0].option = MHD_OPTION_END;
    /* clang-format off */
    return MHD_start_daemon(flags, 0, NULL, NULL, on_request, NULL,
                            MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
                            MHD_OPTION_URI_LOG_CALLBACK, on_target, NULL,
                            MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL,
                            MHD_OPTION_CONNECTION_LIMIT, (unsigned)INT_MAX,
                            MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)HTTP_IDLE_TIMEOUT_S,
                            MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES,
                            MHD_OPTION_ARRAY, tls,
                            MHD_OPTION_END);
    /* clang-format on */
}

static struct server *start_server(struct http *http, int fd, bool local)
{
    struct server *server = alloc_zeroed(1, sizeof *server);
    *server = (struct server){.http = http, .local = local, .fd = fd, .spare_fd = -1};
    const char *tls_cert = local ? NULL : http->tls_cert;
    server->daemon = start_daemon(server, tls_cert);
    if (!server->daemon) {
        free(server);
        log_fatal(
            tls_cert ? "cannot serve HTTPS: --tls-cert and --tls-key must be a matching pair in PEM"
                     : "cannot start the HTTP server");
    }
    uv_poll_init(http->loop, &server->poll,
                 MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
    uv_timer_init(http->loop, &server->timeout);
    uv_idle_init(http->loop, &server->soon);
    uv_poll_init(http->loop, &server->listener, fd);
    uv_timer_init(http->loop, &server->rest);
    server->listener.data = server->rest.data = server;
    server->poll.data = server->timeout.data = server->soon.data = server;
    uv_poll_start(&server->poll, UV_READABLE, on_ready);
    on_rested(&server->rest);
    return server;
}

void http_start(struct http *http, int tcp_fd, int unix_fd)
{
    http->access.tls = http->tls_cert != NULL;
    tokens_prepare(&http->access.tokens, strrchr(http->url, ':') + 1);
    uv_timer_init(http->loop, &http->tick);
    http->tick.data = http;
    uv_idle_init(http->loop, &http->turn);
    http->turn.data = http;
    http->tcp_server = start_server(http, tcp_fd, false);
    http->local_server = start_server(http, unix_fd, true);
}

void http_listen_anew(struct http *http)
{
    on_rested(&http->local_server->rest);
}

static void serve_meanwhile(struct server *server)
{
    if (uv_is_active((uv_handle_t *)&server->listener))
        on_readable(&server->listener, 0, UV_READABLE);
    run(server);
    if (uv_is_active((uv_handle_t *)&server->soon)) /* a new connection takes a second round */
        run(server);
}

void http_give_way(void *context, const struct job *at_work)
{
    struct http *http = context;
    int64_t start_ms = clock_now_ms();
    if (http->is_serving ||
        start_ms < max_i64(http->works_until_ms, (int64_t)uv_now(http->loop) + GIVE_WAY_MS))
        return;
    http->at_work = at_work;
    http->gives_way = true;
    serve_meanwhile(http->tcp_server);
    serve_meanwhile(http->local_server);
    http->at_work = NULL;
    http->gives_way = false;
    /* Ingest and commits wait for the work, so however many poll, it keeps half of the time. */
    int64_t end_ms = clock_now_ms();
    http->works_until_ms = end_ms + max_i64(GIVE_WAY_MS, end_ms - start_ms);
}
