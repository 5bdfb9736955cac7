#include "daemon/ccs/ccs.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "daemon/log.h"
#include "daemon/model/jobs/queries/summary.h"
#include "daemon/peer.h"
#include "daemon/timeline.h"

#define DOUBLES_HANDLER "CkPerfSummaryCcsClientCB"
#define EMPTY_DOUBLE (-13.37)

enum {
    EMPTY_UCHAR = 255,
    BACKLOG_MS = 60000, /* for as long as bins are 1 ms wide */
    RECENT_MS = 1000,
    MAX_CONNECTIONS = 32,
    MAX_PAYLOAD_BYTES = 4096, /* no handler reads it */
    DEADLINE_MS = 3000,       /* from connecting until the reply has left */
    NAME_BYTES = 32,
};

/* Integers are big-endian. */
struct request {
    uint32_t payload_bytes;
    uint32_t processor; /* every one gives the same answer */
    char handler[NAME_BYTES];
    char payload[MAX_PAYLOAD_BYTES];
};

struct caller {
    struct ccs *ccs; /* NULL once it has been hung up on */
    uv_tcp_t socket;
    uv_timer_t deadline;
    unsigned open_handles;
    struct request request;
    size_t received;
    uv_write_t write;
    uint32_t reply_bytes; /* big-endian */
    struct bytes reply;
};

static void on_caller_closed(uv_handle_t *handle)
{
    struct caller *caller = handle->data;
    if (--caller->open_handles > 0)
        return;
    bytes_free(&caller->reply);
    free(caller);
}

static void hang_up(struct caller *caller, bool refused)
{
    struct ccs *ccs = caller->ccs;
    if (!ccs)
        return;
    ccs->model->counters.ccs_requests_refused += refused;
    ccs->caller_count--;
    caller->ccs = NULL;
    uv_close((uv_handle_t *)&caller->socket, on_caller_closed);
    uv_close((uv_handle_t *)&caller->deadline, on_caller_closed);
}

static void on_deadline(uv_timer_t *timer)
{
    hang_up(timer->data, true);
}

static void on_written(uv_write_t *write, int status)
{
    (void)status;
    hang_up(write->handle->data, false);
}

/* The bins of all jobs since then. A reply cannot state a width, so wider ones are skipped. */
static struct bin *read_since(struct model *model, int64_t since_ms, int64_t first_ms,
                              int64_t now_ms, struct summary *plan)
{
    const struct series *series = model->all->busy[SOURCE_AUTO];
    int64_t finer_ms = 0;
    while (series && series_width_ms(series, since_ms, &finer_ms) > 1 && finer_ms < INT64_MAX)
        since_ms = finer_ms;
    struct summary_request request = {.since_ms = since_ms,
                                      .until_ms = SUMMARY_UNSET,
                                      .source = SOURCE_AUTO,
                                      .first_ms = first_ms};
    summary_plan(model->all, NULL, &request, now_ms, plan);
    struct bin *bins = alloc_resize(NULL, plan->count + 1, sizeof *bins);
    if (plan->count > 0)
        series_read(plan->series, plan->start_ms, plan->bin_ms, plan->count, bins);
    return bins;
}

/* One node, with a processor for each thread that was lately alive. */
static void answer_info(struct model *model, int64_t first_ms, struct bytes *out)
{
    struct summary plan;
    int64_t now_ms = timeline_now_ms(model);
    struct bin *bins = read_since(model, now_ms - RECENT_MS, first_ms, now_ms, &plan);
    int64_t threads = (int64_t)summary_threads(&plan, bins);
    uint32_t words[] = {htonl(1), htonl((uint32_t)clamp_i64(threads, 1, INT32_MAX))};
    bytes_append(out, words, sizeof words);
    free(bins);
}

/* A bin with no thread is 0 here, since Projections would plot HTTP's 255 as 127.5%. */
static void answer_bins(struct ccs *ccs, int64_t first_ms, bool as_doubles, struct bytes *out)
{
    struct summary plan;
    int64_t now_ms = timeline_now_ms(ccs->model);
    ccs->drained_ms = min_i64(ccs->drained_ms, now_ms); /* the clock may have been set back */
    struct bin *bins = read_since(ccs->model, max_i64(ccs->drained_ms, now_ms - BACKLOG_MS),
                                  first_ms, now_ms, &plan);
    for (size_t i = 0; i < plan.count; i++) {
        if (as_doubles)
            bytes_append(out, &(double){(double)bins[i].busy_ns / NS_PER_S}, sizeof(double));
        else
            bytes_append(out, &(uint8_t){bins[i].alive_ns ? bin_uchar(bins[i]) : 0}, 1);
    }
    if (plan.count > 0)
        ccs->drained_ms = plan.next_ms;
    else if (as_doubles)
        bytes_append(out, &(double){EMPTY_DOUBLE}, sizeof(double));
    else
        bytes_append(out, &(uint8_t){EMPTY_UCHAR}, 1);
    free(bins);
}

/* From when on the caller may see the sum. A daemon's own token does not guard CCS. */
static int64_t first_visible_ms(const struct caller *caller)
{
    const struct model *model = caller->ccs->model;
    if (view_is_whole(&model->unguarded) || model->unguarded.first_job == VIEW_NEVER)
        return 0;
    int fd = -1;
    uint32_t uid = PEER_UNKNOWN;
    uv_fileno((const uv_handle_t *)&caller->socket, &fd);
    peer_find_uid(fd, &uid);
    return peer_view(model, uid).first_ms;
}

/* An unknown handler gets a reply of no bytes, and so does a caller who may see nothing. */
static void answer(struct caller *caller)
{
    char name[NAME_BYTES + 1] = "";
    memcpy(name, caller->request.handler, NAME_BYTES);
    bool as_doubles = strcmp(name, DOUBLES_HANDLER) == 0;
    bool wants_bins = as_doubles || strcmp(name, DOUBLES_HANDLER " uchar") == 0;
    int64_t first_ms = first_visible_ms(caller);
    model_freshen(caller->ccs->model, timeline_now_ms(caller->ccs->model));
    if (first_ms != VIEW_NEVER && strcmp(name, "ccs_getinfo") == 0)
        answer_info(caller->ccs->model, first_ms, &caller->reply);
    else if (first_ms != VIEW_NEVER && wants_bins)
        answer_bins(caller->ccs, first_ms, as_doubles, &caller->reply);
    else
        caller->ccs->model->counters.ccs_requests_refused++;
    caller->reply_bytes = htonl((uint32_t)caller->reply.size);
    uv_buf_t parts[] = {{.base = (char *)&caller->reply_bytes, .len = sizeof caller->reply_bytes},
                        {.base = (char *)caller->reply.data, .len = caller->reply.size}};
    uv_stream_t *socket = (uv_stream_t *)&caller->socket;
    uv_read_stop(socket);
    if (uv_write(&caller->write, socket, parts, caller->reply.size ? 2 : 1, on_written) != 0)
        hang_up(caller, false);
}

static void offer_room(uv_handle_t *handle, size_t suggested, uv_buf_t *room)
{
    (void)suggested;
    struct caller *caller = handle->data;
    *room = (uv_buf_t){.base = (char *)&caller->request + caller->received,
                       .len = sizeof caller->request - caller->received};
}

static void on_read(uv_stream_t *socket, ssize_t size, const uv_buf_t *room)
{
    (void)room;
    struct caller *caller = socket->data;
    if (size < 0) {
        hang_up(caller, caller->received > 0);
        return;
    }
    caller->received += (size_t)size;
    /* The bytes that have yet to come are zero, so this can only grow. */
    size_t payload_bytes = ntohl(caller->request.payload_bytes);
    if (payload_bytes > MAX_PAYLOAD_BYTES)
        hang_up(caller, true);
    else if (caller->received >= offsetof(struct request, payload) + payload_bytes)
        answer(caller);
}

static void on_connection(uv_stream_t *listener, int status)
{
    struct ccs *ccs = listener->data;
    if (status < 0) {
        ccs->model->counters.ccs_requests_refused++;
        return;
    }
    struct caller *caller = alloc_zeroed(1, sizeof *caller);
    caller->ccs = ccs;
    caller->open_handles = 2;
    uv_tcp_init(listener->loop, &caller->socket);
    uv_timer_init(listener->loop, &caller->deadline);
    caller->socket.data = caller->deadline.data = caller;
    ccs->caller_count++;
    uv_stream_t *socket = (uv_stream_t *)&caller->socket;
    if (uv_accept(listener, socket) != 0 || ccs->caller_count > MAX_CONNECTIONS ||
        uv_read_start(socket, offer_room, on_read) != 0)
        hang_up(caller, true);
    else
        uv_timer_start(&caller->deadline, on_deadline, DEADLINE_MS, 0);
}

void ccs_start(struct ccs *ccs, uv_loop_t *loop, struct model *model, int listen_fd)
{
    ccs->model = model;
    uv_tcp_init(loop, &ccs->listener);
    ccs->listener.data = ccs;
    int error = uv_tcp_open(&ccs->listener, listen_fd);
    error = error ? error : uv_listen((uv_stream_t *)&ccs->listener, SOMAXCONN, on_connection);
    if (error)
        log_fatal("cannot serve CCS: %s", strerror(-error));
}
