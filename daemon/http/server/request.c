#include "daemon/http/server/request.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>
#include <xxhash.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "common/decimal.h"
#include "daemon/http/routes/daemon/daemon_routes.h"
#include "daemon/model/jobs/queries/summary.h"

enum {
    STREAM_SILENCE_MS = 15000, /* proxies drop a connection that is silent for long */
    STREAM_BLOCK_BYTES = 4096,
    RECENT_FRESH_MS = 1000,
    RECENT_MAX_BODY_BYTES = 64 << 10,
};

struct request {
    struct http_connection *connection;
    char *target; /* which the query points into */
    struct recent shared;
    struct answer answer;
    bool begun, is_head;
    bool ready; /* the answer's reply is to be sent */

    bool waiting;        /* for bins, in the service's list */
    int64_t deadline_ms; /* when a reply without bins will do */
    uv_poll_t *watcher;  /* for the client hanging up; may be NULL */
    bool hung_up;
    struct request *prev, *next;

    /* A stream makes its next message only when the last is sent, which bounds its memory. */
    bool streaming, is_last_message;
    struct bytes message;
    size_t message_sent;
};

/* Only from the connection's own callbacks. */
static void connection_suspend(struct http_connection *connection)
{
    connection->suspended = true;
    MHD_suspend_connection(connection->handle);
}

/* Its callbacks run on a later turn of the loop. */
static void connection_resume(struct http_connection *connection)
{
    if (!connection->suspended)
        return;
    connection->suspended = false;
    MHD_resume_connection(connection->handle);
    connection->on_resumed(connection->server);
}

/* The sum over all jobs moves on with the clock, also while nothing calls requests_wake. */
enum { TICK_MS = 50 };

static void on_tick(uv_timer_t *timer)
{
    requests_wake(timer->data);
}

/* Has the request asked again at the next wake, which comes by its deadline. */
static void add_waiting(struct http *http, struct request *request)
{
    DL_APPEND(http->waiting, request);
    request->waiting = true;
    uint64_t due_ms = (uint64_t)clamp_i64(request->deadline_ms - clock_now_ms(), 1, TICK_MS);
    if (!uv_is_active((uv_handle_t *)&http->tick) || due_ms < uv_timer_get_due_in(&http->tick))
        uv_timer_start(&http->tick, on_tick, due_ms, 0);
}

void requests_wake(struct http *http)
{
    /* Those that must wait on join a new list. */
    struct request *woken = http->waiting;
    struct request *request, *following;
    http->waiting = NULL;
    uv_timer_stop(&http->tick);
    DL_FOREACH_SAFE (woken, request, following) {
        request->waiting = false;
        answer_ask(&request->answer);
    }
}

static const char *header(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection->handle, MHD_HEADER_KIND, name);
}

static void on_hang_up(uv_poll_t *watcher, int status, int events)
{
    (void)status;
    (void)events;
    struct request *request = watcher->data;
    uv_poll_stop(watcher);
    request->hung_up = true;
    if (request->waiting) {
        DL_DELETE(request->connection->http->waiting, request);
        request->waiting = false;
        answer_ask(&request->answer);
    }
}

/* libmicrohttpd does not watch a suspended connection, which would hold its place till it wrote. */
static void watch_for_hang_up(struct request *request)
{
    if (request->watcher)
        return;
    uv_poll_t *watcher = alloc_zeroed(1, sizeof *watcher);
    if (uv_poll_init(request->connection->http->loop, watcher, request->connection->fd) < 0) {
        free(watcher);
        return;
    }
    watcher->data = request;
    uv_poll_start(watcher, UV_DISCONNECT, on_hang_up);
    request->watcher = watcher;
}

static bool should_wait(const struct request *request)
{
    const struct answer *answer = &request->answer;
    const struct reply *reply = &answer->reply;
    /* A stream's headers go out at once. */
    if (answer->route->subject != SUBJECT_BINS || answer->route->streams != request->streaming)
        return false;
    return reply->status == STATUS_OK && !reply->progress.has_bins && !reply->progress.finished &&
           !request->hung_up && clock_now_ms() < request->deadline_ms;
}

static void on_answered(void *context)
{
    struct request *request = context;
    if (should_wait(request)) {
        watch_for_hang_up(request);
        add_waiting(request->connection->http, request);
    } else {
        request->ready = true;
        connection_resume(request->connection);
    }
}

static void set_deadline(struct request *request)
{
    const struct answer *answer = &request->answer;
    int64_t wait_ms = (int64_t)answer->query.wait_ms;
    if (answer->route->streams && wait_ms == 0)
        wait_ms = STREAM_SILENCE_MS;
    /* The clock is read in whole milliseconds, and a wait must not fall short. */
    request->deadline_ms = clock_now_ms() + wait_ms + (wait_ms > 0);
}

/* Turns the reply into a Server-Sent Event, and moves the query past it. */
static void take_message(struct request *request)
{
    struct query *query = &request->answer.query;
    struct reply *reply = &request->answer.reply;
    struct bytes *message = &request->message;
    if (reply->status != STATUS_OK) {
        append_text(message, "event: error\n");
    } else if (reply->progress.has_bins) {
        query->since_ms = reply->progress.next_ms;
        /* A width chosen afresh would round `since` down, and send some time twice. */
        query->bin_ms = query->points ? (uint64_t)reply->progress.bin_ms : query->bin_ms;
        query->points = 0;
        append_text(message, "id: ");
        append_signed(message, reply->progress.next_ms);
        append_text(message, "\n");
    }
    append_text(message, "data: ");
    bytes_append(message, reply->body.data, reply->body.size); /* one line, with its end */
    append_text(message, "\n");
    request->is_last_message = reply->status != STATUS_OK || reply->progress.finished;
    request->ready = false;
    reply_free(reply);
}

static ssize_t read_stream(void *context, uint64_t position, char *buffer, size_t room)
{
    (void)position;
    struct request *request = context;
    struct bytes *message = &request->message;
    if (request->message_sent == message->size) {
        bytes_free(message);
        request->message_sent = 0;
        if (request->is_last_message || (request->hung_up && !request->answer.pending))
            return MHD_CONTENT_READER_END_OF_STREAM;
        if (!request->ready && !request->waiting && !request->answer.pending) {
            set_deadline(request);
            answer_ask(&request->answer);
        }
        if (!request->ready) {
            connection_suspend(request->connection);
            return 0;
        }
        take_message(request);
    }
    size_t left = message->size - request->message_sent;
    size_t size = left < room ? left : room;
    memcpy(buffer, message->data + request->message_sent, size);
    request->message_sent += size;
    return (ssize_t)size;
}

static struct MHD_Response *begin_stream(struct request *request)
{
    struct reply *reply = &request->answer.reply;
    /* For HEAD, libmicrohttpd would send a chunked response's last chunk. */
    if (request->is_head)
        return MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT);
    request->streaming = true;
    request->ready = reply->progress.has_bins || reply->progress.finished;
    return MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK_BYTES, read_stream,
                                             request, NULL);
}

static struct MHD_Response *take_body(struct reply *reply)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(reply->body.size, reply->body.data, MHD_RESPMEM_MUST_FREE);
    if (response)
        reply->body = (struct bytes){0};
    return response;
}

static struct recent *slot_of(struct http *http, const struct recent *recent)
{
    uint64_t hash = XXH3_64bits(recent->target, strlen(recent->target)) + recent->viewer;
    return &http->recent[hash % RECENT_SLOTS];
}

/* Frees what the slot held. */
static void recent_replace(struct recent *slot, struct recent recent)
{
    free(slot->target);
    if (slot->response)
        MHD_destroy_response(slot->response);
    *slot = recent;
}

void requests_forget_recent(struct http *http)
{
    for (size_t i = 0; i < RECENT_SLOTS; i++)
        recent_replace(&http->recent[i], (struct recent){0});
}

static http_result send_reply(struct request *request)
{
    struct reply *reply = &request->answer.reply;
    const struct route *route = request->answer.route;
    bool streams = reply->status == STATUS_OK && route->streams;
    size_t body_bytes = reply->body.size;
    struct MHD_Response *response = streams ? begin_stream(request) : take_body(reply);
    if (!response)
        return MHD_NO;
    if (reply->type)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                                streams ? TYPE_EVENT_STREAM : reply->type);
    for (size_t at = 0; at < reply->headers.size;) {
        const char *name = (const char *)reply->headers.data + at;
        const char *value = name + strlen(name) + 1;
        MHD_add_response_header(response, name, value);
        at += strlen(name) + strlen(value) + 2;
    }
    struct http_connection *connection = request->connection;
    access_add_headers(&connection->http->access, connection->handle, response);
    http_result result = MHD_queue_response(connection->handle, reply->status, response);
    struct recent sent = request->shared;
    sent.response = response;
    request->shared.target = NULL;
    if (sent.target && reply->status == STATUS_OK && body_bytes <= RECENT_MAX_BODY_BYTES)
        recent_replace(slot_of(connection->http, &sent), sent);
    else
        recent_replace(&sent, (struct recent){0});
    return result;
}

/* Applies the headers that stand for parameters. False if it filled the reply with an error. */
static bool read_headers(struct request *request)
{
    struct answer *answer = &request->answer;
    struct query *query = &answer->query;
    if ((answer->route->parameters & ~query->given) & BIT(PARAMETER_BIN_ENCODING)) {
        const char *accept = header(request, MHD_HTTP_HEADER_ACCEPT);
        if (accept && strcasestr(accept, TYPE_RAW) && !strcasestr(accept, TYPE_JSON))
            query->encoding = ENCODING_RAW;
    }
    const char *last_id = answer->route->streams ? header(request, "Last-Event-ID") : NULL;
    if (!last_id || *last_id == '\0')
        return true;
    uint64_t since_ms;
    if (decimal_parse(last_id, &since_ms) < 0 || since_ms > SUMMARY_MAX_MS) {
        reply_error(&answer->reply, STATUS_BAD_REQUEST,
                    "Last-Event-ID must be an id that a stream sent: Unix milliseconds");
        return false;
    }
    query->since_ms = (int64_t)since_ms;
    return true;
}

/* Not on the Unix socket, where the default job is another. */
static bool may_share(const struct request *request)
{
    const struct http_connection *connection = request->connection;
    const char *caching = header(request, MHD_HTTP_HEADER_CACHE_CONTROL);
    return caching && strcmp(caching, "max-age=1") == 0 && !connection->peer.local &&
           !access_is_named_origin(&connection->http->access, connection->handle);
}

/* False if the reply is complete already, with no route to ask. */
static bool prepare(struct request *request, const char *method)
{
    struct http_connection *connection = request->connection;
    struct http *http = connection->http;
    struct answer *answer = &request->answer;
    struct reply *reply = &answer->reply;
    /* A preflight never carries the token. */
    if (access_preflight(&http->access, connection->handle, method, reply))
        return false;

    request->shared.target = may_share(request) ? alloc_text(request->target) : NULL;
    struct target target;
    target_split(request->target, &target);
    answer->route = daemon_routes_find(target.path);
    if (!access_admit(&http->access, &answer->peer, connection->handle, &target, answer->route,
                      reply)) {
        http->model->counters.http_requests_denied++;
        return false;
    }
    request->is_head = strcmp(method, MHD_HTTP_METHOD_HEAD) == 0;
    if (!request->is_head && strcmp(method, MHD_HTTP_METHOD_GET) != 0) {
        reply_error(reply, STATUS_METHOD_NOT_ALLOWED, "only GET and HEAD are accepted");
        reply_header(reply, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
        return false;
    }
    if (!answer->route)
        daemon_routes_refuse(target.path, reply);
    if (!answer->route || !route_parse(answer->route, &target, &answer->query, reply) ||
        !read_headers(request) || access_sign_in(&http->access, &answer->query, reply))
        return false;
    set_deadline(request);
    return true;
}

/* NULL if the route has to be asked. */
static struct MHD_Response *find_recent(struct request *request)
{
    struct http *http = request->connection->http;
    struct recent *asked = &request->shared;
    enum subject subject = request->answer.route->subject;
    if (subject != SUBJECT_JOB && subject != SUBJECT_JOBS)
        recent_replace(asked, (struct recent){0});
    if (!asked->target)
        return NULL;
    struct view view = peer_view(http->model, request->answer.peer.uid);
    *asked = (struct recent){asked->target,
                             view_is_whole(&view) ? 0 : view.uid,
                             timeline_now_ms(http->model),
                             http->model->next_job_id,
                             http->model->running_processes,
                             NULL};
    const struct recent *held = slot_of(http, asked);
    bool fresh = held->target && held->viewer == asked->viewer &&
                 asked->asked_ms - held->asked_ms < RECENT_FRESH_MS &&
                 held->next_job_id == asked->next_job_id &&
                 held->running_processes == asked->running_processes &&
                 strcmp(held->target, asked->target) == 0;
    return fresh ? held->response : NULL;
}

/* Those who ask the same at once are all put off before the first has a response to share. */
static bool on_its_turn(void *context)
{
    struct request *request = context;
    if (!find_recent(request))
        return false;
    connection_resume(request->connection);
    return true;
}

struct request *request_create(struct http_connection *connection)
{
    struct request *request = alloc_zeroed(1, sizeof *request);
    request->connection = connection;
    request->target = connection->target;
    connection->target = NULL;
    request->answer.http = connection->http;
    request->answer.peer = connection->peer;
    request->answer.done = on_answered;
    request->answer.withdraws = on_its_turn;
    request->answer.context = request;
    return request;
}

http_result request_serve(struct request *request, const char *method)
{
    if (!request->begun) {
        request->begun = true;
        request->ready = !prepare(request, method);
    }
    if (!request->ready && !request->waiting && !request->answer.pending) {
        struct MHD_Response *recent = find_recent(request);
        if (recent)
            return MHD_queue_response(request->connection->handle, STATUS_OK, recent);
        answer_ask(&request->answer);
    }
    if (request->ready)
        return send_reply(request);
    connection_suspend(request->connection);
    return MHD_YES;
}

static void on_watcher_closed(uv_handle_t *watcher)
{
    free(watcher);
}

void request_end(struct request *request)
{
    /* Either way its connection would be suspended, and libmicrohttpd ends none of those. */
    assert(!request->waiting && !request->answer.pending);
    if (request->watcher)
        uv_close((uv_handle_t *)request->watcher, on_watcher_closed);
    reply_free(&request->answer.reply);
    bytes_free(&request->message);
    free(request->target);
    free(request->shared.target);
    free(request);
}
