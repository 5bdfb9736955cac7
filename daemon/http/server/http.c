#include "daemon/http/server/http.h"

#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

#include "common/alloc.h"
#include "daemon/http/server/request.h"

/* The sum over all jobs moves on with the clock, also while nothing calls http_wake. */
enum { TICK_MS = 50 };

static void on_tick(uv_timer_t *timer)
{
    http_wake(timer->data);
}

void http_add_waiting(struct http *http, struct request *request)
{
    DL_APPEND(http->waiting, request);
    request->waiting = true;
    uint64_t due_ms = (uint64_t)clamp_i64(request->deadline_ms - http_now_ms(http), 1, TICK_MS);
    if (!uv_is_active((uv_handle_t *)&http->tick) || due_ms < uv_timer_get_due_in(&http->tick))
        uv_timer_start(&http->tick, on_tick, due_ms, 0);
}

void http_remove_waiting(struct http *http, struct request *request)
{
    if (!request->waiting)
        return;
    DL_DELETE(http->waiting, request);
    request->waiting = false;
    if (!http->waiting)
        uv_timer_stop(&http->tick);
}

void http_wake(struct http *http)
{
    /* Those that must wait on join a new list. */
    struct request *woken = http->waiting;
    struct request *request, *following;
    http->waiting = NULL;
    uv_timer_stop(&http->tick);
    DL_FOREACH_SAFE (woken, request, following) {
        request->waiting = false;
        request_retry(request);
    }
}

int http_start(uv_loop_t *loop, struct model *model, struct store *store,
               const struct http_options *options, struct http **out)
{
    struct http *http = alloc_zeroed(1, sizeof *http);
    http->loop = loop;
    http->model = model;
    http->store = store;
    http->url = options->url;
    access_init(&http->access, options);
    uv_timer_init(loop, &http->tick);
    http->tick.data = http;

    const struct server_options tcp = {
        .fd = options->tcp_fd, .tls_cert = options->tls_cert, .tls_key = options->tls_key};
    const struct server_options local = {.fd = options->unix_fd, .local = true};
    /* Both are tried, because each closes its own socket. */
    int tcp_error = tcp.fd < 0 ? 0 : server_start(http, &tcp, &http->tcp);
    int local_error = local.fd < 0 ? 0 : server_start(http, &local, &http->local);
    if (tcp_error < 0 || local_error < 0) {
        http_stop(http);
        return tcp_error < 0 ? tcp_error : local_error;
    }
    *out = http;
    return 0;
}

size_t http_connections(const struct http *http)
{
    return (http->tcp ? server_connections(http->tcp) : 0) +
           (http->local ? server_connections(http->local) : 0);
}

void http_rest(struct http *http)
{
    recent_free(&http->recent);
    bytes_free(&http->spare_body);
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void http_stop(struct http *http)
{
    if (http->tcp)
        server_stop(http->tcp);
    if (http->local)
        server_stop(http->local);
    http->tcp = http->local = NULL;
    http_rest(http);
    uv_close((uv_handle_t *)&http->tick, on_closed);
}
