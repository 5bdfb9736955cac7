#include "daemon/http/server/server.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "common/alloc.h"
#include "daemon/http/server/acceptor.h"
#include "daemon/http/server/request.h"
#include "daemon/log.h"

/* One user of the Unix socket gets this fraction of its connections. */
enum { USER_SHARE = 4 };

/* For the headers of a request and its reply. libmicrohttpd clears all of it after each. */
enum { CONNECTION_BYTES = 16384 };

struct server {
    struct http *http;
    bool local;
    struct MHD_Daemon *daemon;
    struct acceptor acceptor;

    uv_poll_t poll;                 /* on libmicrohttpd's epoll descriptor */
    uv_timer_t timeout;             /* for idle connections */
    uv_idle_t soon;                 /* for work that is ready: a 0 ms timer would starve all I/O */
    struct connection *connections; /* a utlist list */
    size_t connection_count;
    struct peer joining; /* during MHD_add_connection, which takes no context */
};

static void run(struct server *server);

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
    MHD_run(server->daemon);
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
    for (const struct connection *other = server->connections; other; other = other->next)
        held += other->peer.uid == peer.uid;
    return held == 0 || held < limit / USER_SHARE;
}

static bool admit(void *context, int fd, const struct sockaddr *address, socklen_t size)
{
    struct server *server = context;
    struct peer peer = {.local = server->local};
    if (peer.local) {
        struct ucred credentials;
        socklen_t credentials_size = sizeof credentials;
        if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &credentials_size) < 0)
            return false;
        peer.uid = credentials.uid;
    }
    if (!has_room(server, peer))
        return false;
    server->joining = peer;
    /* It takes the descriptor even when it fails. */
    if (MHD_add_connection(server->daemon, fd, address, size) != MHD_YES)
        server->http->model->counters.http_connections_refused++;
    run_soon(server);
    return true;
}

static void on_connection(void *context, struct MHD_Connection *handle, void **slot,
                          enum MHD_ConnectionNotificationCode code)
{
    struct server *server = context;
    struct connection *connection = *slot;
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        *slot = connection = alloc_zeroed(1, sizeof *connection);
        connection->http = server->http;
        connection->server = server;
        connection->on_resumed = run_soon;
        connection->handle = handle;
        connection->fd =
            MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        connection->peer = server->joining;
        DL_APPEND(server->connections, connection);
        server->connection_count++;
    } else {
        DL_DELETE(server->connections, connection);
        server->connection_count--;
        free(connection->target);
        free(connection);
    }
}

static struct connection *connection_of(struct MHD_Connection *handle)
{
    return MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void *on_target(void *context, const char *target, struct MHD_Connection *handle)
{
    (void)context;
    struct connection *connection = connection_of(handle);
    free(connection->target);
    connection->target = alloc_text(target ? target : "");
    /* libmicrohttpd goes on to split the query in this same buffer, and 0.9.75 never answers if
     * the arguments outgrow its pool. Only the copy is used, so leave it none. */
    char *query = target ? strchr(target, '?') : NULL;
    if (query)
        query[1] = '\0';
    return NULL;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *handle, const char *path,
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

static struct MHD_Daemon *start_daemon(struct server *server, const struct server_options *options)
{
    unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_NO_LISTEN_SOCKET;
    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)options->tls_cert},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)options->tls_key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, NULL},
    };
    if (options->tls_cert)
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

int server_start(struct http *http, const struct server_options *options, struct server **out)
{
    struct server *server = alloc_zeroed(1, sizeof *server);
    server->http = http;
    server->local = options->local;
    server->daemon = start_daemon(server, options);
    if (!server->daemon) {
        log_line(LOG_ERR,
                 options->tls_cert
                     ? "cannot serve HTTPS: --tls-cert and --tls-key must be a matching pair in PEM"
                     : "cannot start the HTTP server");
        free(server);
        return -EINVAL;
    }
    uv_poll_init(http->loop, &server->poll,
                 MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
    uv_timer_init(http->loop, &server->timeout);
    uv_idle_init(http->loop, &server->soon);
    server->poll.data = server->timeout.data = server->soon.data = server;
    uv_poll_start(&server->poll, UV_READABLE, on_ready);
    const struct acceptor_options accepting = {
        .fd = options->fd,
        .encrypted = options->tls_cert != NULL,
        .admit = admit,
        .context = server,
        .refused = &http->model->counters.http_connections_refused,
    };
    acceptor_start(&server->acceptor, http->loop, &accepting);
    *out = server;
    return 0;
}

void server_stop(struct server *server)
{
    acceptor_stop(&server->acceptor);
    /* MHD_stop_daemon aborts on a suspended connection. */
    for (struct connection *each = server->connections; each; each = each->next)
        connection_resume(each);
    uv_close((uv_handle_t *)&server->poll, NULL);
    uv_close((uv_handle_t *)&server->timeout, NULL);
    uv_close((uv_handle_t *)&server->soon, NULL);
    MHD_stop_daemon(server->daemon);
}

size_t server_connections(const struct server *server)
{
    return server->connection_count;
}
