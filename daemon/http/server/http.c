#include "daemon/http/server/http.h"

#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

#include "common/alloc.h"
#include "daemon/http/server/request.h"
#include "daemon/http/server/server.h"

void http_wake(struct http *http)
{
    requests_wake(http);
}

int http_start(uv_loop_t *loop, struct model *model, struct store *store,
               const struct http_options *options, struct http **out)
{
    struct http *http = *out = alloc_zeroed(1, sizeof *http);
    http->loop = loop;
    http->model = model;
    http->store = store;
    http->url = options->url;
    http->access = (struct access){.token = options->token,
                                   .cors_origin = options->cors_origin,
                                   .tls = options->tls_cert != NULL};
    access_init(&http->access, options->tcp_fd);
    uv_timer_init(loop, &http->tick);
    http->tick.data = http;

    const struct server_options tcp = {
        .fd = options->tcp_fd, .tls_cert = options->tls_cert, .tls_key = options->tls_key};
    const struct server_options local = {.fd = options->unix_fd, .local = true};
    int error = server_start(http, &tcp, &http->servers[0]);
    return error < 0 ? error : server_start(http, &local, &http->servers[1]);
}

size_t http_connections(const struct http *http)
{
    return server_connections(http->servers[0]) + server_connections(http->servers[1]);
}

void http_rest(struct http *http)
{
    recent_free(&http->recent);
}

void http_stop(struct http *http)
{
    for (size_t i = 0; i < 2 && http->servers[i]; i++)
        server_stop(http->servers[i]);
    uv_close((uv_handle_t *)&http->tick, NULL);
}

void http_free(struct http *http)
{
    recent_free(&http->recent);
    free(http->servers[0]);
    free(http->servers[1]);
    free(http);
}
