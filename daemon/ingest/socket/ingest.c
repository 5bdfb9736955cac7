#include "daemon/ingest/socket/ingest.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "common/clock.h"
#include "daemon/ingest/socket/scan.h"
#include "daemon/ingest/socket/upload.h"
#include "daemon/log.h"
#include "daemon/model/jobs/recording/watermark.h"
#include "proto/sender/pid_namespace.h"

enum {
    /* With the model's margin, a bin is served about 50 ms after it ends at worst. */
    SCAN_MS = 40,
    /* Observers send their bins, and a pidfd tells of their end. With no other client, a scan has
     * only to move the clock on past one that is stopped. */
    RESTING_SCAN_MS = 500,
    /* Unasked, a scan has only to keep ahead of the rings. So the more clients there are, the more
     * seldom it comes. */
    CLIENTS_PER_SCAN_MS = 6,
    /* After a scan this much overdue, a client without a pidfd may have died unseen. */
    STALL_MS = 3 * SCAN_MS,
    ADVANCE_PAUSE_NS = 5000, /* for each running process, since an advance visits them all */
    ACCEPTS_PER_TURN = 64,
    ARRIVALS_PER_TURN = 128,
    /* Waking for a connection costs more than reading it, so the more there are, the longer their
     * frames are left to gather. A burst is likewise left to fill its socket. */
    CONNECTIONS_PER_PAUSE_MS = 32,
    MAX_PAUSE_MS = 10,
    BURST_PAUSE_MS = 1,
};

static void on_connection(uv_poll_t *listener, int status, int events);
static void on_arrival(uv_poll_t *arrivals, int status, int events);

static void advance(const struct ingest *ingest, int64_t now_ns)
{
    model_advance(ingest->model, model_timeline_ms(ingest->model, now_ns));
    ingest->clients.advanced(ingest->clients.context);
}

static void on_scan(uv_timer_t *timer);

static bool may_rest(const struct ingest *ingest)
{
    for (size_t i = 0; i < ingest->clients.count; i++) {
        const struct client *client = ingest->clients.list[i];
        if (!client->stream->is_observer || !client->connection || !client->is_watched)
            return false;
    }
    return !ingest->clients.is_deaf && ingest->connections.excess_count == 0;
}

static int64_t scan_period_ms(const struct ingest *ingest)
{
    if (may_rest(ingest))
        return RESTING_SCAN_MS;
    int64_t most_ms = min_i64(RESTING_SCAN_MS, boards_patience_ms(ingest->clients.most_regions));
    return max_i64(SCAN_MS, min_i64((int64_t)ingest->clients.count / CLIENTS_PER_SCAN_MS, most_ms));
}

static void scan(void *context)
{
    struct ingest *ingest = context;
    int64_t now_ns = clock_now_ns();
    bool stalled = now_ns - ingest->scanned_ns > (ingest->scan_period_ms + STALL_MS) * NS_PER_MS;
    ingest->scanned_ns = now_ns;
    ingest->clients.is_deaf =
        ingest->connections.lookups > 0 || !uv_is_active((uv_handle_t *)&ingest->listener);
    clients_scan(&ingest->clients, now_ns, stalled);
    connections_expire(&ingest->connections);
    connections_bury(&ingest->connections);
    ingest->model->scan.due_ms = model_timeline_ms(ingest->model, now_ns) + SCAN_MS;
    advance(ingest, now_ns);
    store_wake(ingest->clients.store, false);
    if (!uv_is_active((uv_handle_t *)&ingest->listener))
        uv_poll_start(&ingest->listener, UV_READABLE, on_connection);
    if (ingest->clients.count > 0 || ingest->connections.excess_count > 0) {
        ingest->scan_period_ms = scan_period_ms(ingest);
        uv_timer_start(&ingest->scan, on_scan, (uint64_t)ingest->scan_period_ms, 0);
    } else {
        uv_timer_stop(&ingest->scan);
        ingest->model->scan.due_ms = 0;
    }
}

static void on_scan(uv_timer_t *timer)
{
    scan(timer->data);
}

static void on_exits(uv_poll_t *exits, int status, int events)
{
    (void)status, (void)events;
    clients_take_exits(exits->data);
}

static void keep_scanning(struct ingest *ingest)
{
    if (!uv_is_active((uv_handle_t *)&ingest->scan) || uv_timer_get_due_in(&ingest->scan) > SCAN_MS)
        uv_timer_start(&ingest->scan, on_scan, SCAN_MS, 0);
}

static void accept_some(struct ingest *ingest, int most)
{
    for (int i = 0; i < most; i++) {
        int fd = accept4(ingest->listen_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            connections_add(&ingest->connections, fd);
            if (ingest->connections.excess_count > 0)
                keep_scanning(ingest);
            continue;
        }
        /* Out of descriptors, the socket stays readable. Clients wait in its queue until the next
         * scan, and lose nothing. */
        if (errno != EAGAIN && errno != ECONNABORTED) {
            model_lose(ingest->model, NULL, LOSS_connections_refused, 1);
            uv_poll_stop(&ingest->listener);
            keep_scanning(ingest);
        }
        return;
    }
}

static void on_connection(uv_poll_t *listener, int status, int events)
{
    (void)status, (void)events;
    struct ingest *ingest = listener->data;
    store_follow_clock(ingest->clients.store);
    accept_some(ingest, ACCEPTS_PER_TURN);
}

static bool greets_as_program(const struct connection *connection)
{
    struct frame_hello hello;
    return !connection->decoder.greeted && connection->user->name &&
           recv(connection->fd, &hello, sizeof hello, MSG_PEEK) == sizeof hello &&
           hello.header.type == FRAME_HELLO && !(hello.flags & HELLO_OBSERVER);
}

/* After a restart, an observer's news of a death can be ahead of the program's own last words in
 * the socket's queue. */
static void hear_programs_first(struct ingest *ingest, const struct process *process)
{
    if (!process_is_unheard(process))
        return;
    accept_some(ingest, SOMAXCONN);
    struct connection **open = connections_list(&ingest->connections);
    for (struct connection **each = open; *each; each++)
        if (greets_as_program(*each))
            connection_drain(*each);
    free(open);
}

static void take_segment(struct connection *connection)
{
    const char *problem = "a SEGMENT frame must travel with its memfd";
    if (connection->fd_count > 0) {
        int fd = connection->fds[0];
        memmove(connection->fds, connection->fds + 1, --connection->fd_count * sizeof fd);
        problem = boards_map(&connection->client->boards, connection->decoder.segment, fd);
        close(fd);
    }
    connection->has_journal |= !problem && connection->decoder.segment == 0;
    if (problem) {
        decoder_lose(&connection->decoder, LOSS_segments_refused, 1);
        connection_refuse(connection, EPROTO, problem);
    }
}

static void flush(struct ingest *ingest, struct connection *connection)
{
    struct stream *stream = connection->decoder.stream;
    if (stream) {
        client_flush(stream->reader);
        model_urge(stream->process->job);
    }
    if (connection->fd >= 0) /* reading its boards may have refused it */
        connection_await_commit(connection);
    model_set_clock(ingest->model, timeline_now_ms(ingest->model)); /* serves the bins before it */
    store_wake(ingest->clients.store, true);
}

static void on_frame(void *context, struct connection *connection, enum decoded decoded)
{
    struct ingest *ingest = context;
    struct decoder *decoder = &connection->decoder;
    if (decoded == DECODED_HELLO) {
        if (decoder->stream->sequence == 0 && decoder->stream->process->job->process_count == 1)
            timeline_check_dates(decoder->stream->process->job);
        client_attach(&ingest->clients, connection);
        keep_scanning(ingest);
    } else if (decoded == DECODED_SEGMENT) {
        take_segment(connection);
    } else if (decoded == DECODED_PART) {
        upload_take_part(ingest->clients.store, connection);
    } else if (decoded == DECODED_FLUSH) {
        flush(ingest, connection);
    } else if (decoder->ended) {
        hear_programs_first(ingest, decoder->ended);
        observed_process_ended(&ingest->clients, decoder->ended, &decoder->ending);
    } else {
        if (decoder->stream->is_observer)
            hear_programs_first(ingest, decoder->stream->process);
        if (connection->client)
            client_end(connection->client, &decoder->ending);
    }
}

static void on_close(struct connection *connection)
{
    if (connection->client) {
        client_detach(connection->client);
        keep_scanning(connection->set->context);
    }
    upload_abandon(connection);
}

/* An observer's bins do not wait for the next scan, whose period would add to the sender's. */
static void serve_bins(struct ingest *ingest)
{
    int64_t now_ns = clock_now_ns();
    if (now_ns - ingest->advanced_ns <
        (int64_t)ingest->model->running_processes * ADVANCE_PAUSE_NS) {
        keep_scanning(ingest);
        return;
    }
    ingest->advanced_ns = now_ns;
    advance(ingest, now_ns);
}

static enum flow serve(struct ingest *ingest, struct connection *connection)
{
    /* One that was served before it may have closed it, and since had its stream folded away. */
    if (connection->fd < 0)
        return FLOW_TRICKLE;
    bool is_new = !connection->decoder.greeted;
    enum flow flow = connection_serve(connection);
    struct stream *stream = connection->decoder.stream;
    if (stream && stream->is_observer)
        serve_bins(ingest);
    else if (stream && stream->region_count > ingest->clients.most_regions)
        keep_scanning(ingest);
    /* A short program can be dead before it is heard, and its boards must not be read as live. */
    if (stream && stream->reader && (is_new || connection->fd < 0))
        client_survives(stream->reader, true);
    return flow;
}

static void on_pause_over(uv_timer_t *timer)
{
    on_arrival(&((struct ingest *)timer->data)->arrivals, 0, 0);
}

static void on_next_turn(uv_idle_t *idle)
{
    on_arrival(&((struct ingest *)idle->data)->arrivals, 0, 0);
}

static void on_arrival(uv_poll_t *arrivals, int status, int events)
{
    (void)status, (void)events;
    struct ingest *ingest = arrivals->data;
    struct epoll_event ready[ARRIVALS_PER_TURN];
    int count = epoll_wait(ingest->connections.epoll_fd, ready, ARRIVALS_PER_TURN, 0);
    enum flow flow = count == ARRIVALS_PER_TURN ? FLOW_WAITING : FLOW_TRICKLE;
    for (int i = 0; i < count; i++) {
        enum flow own = serve(ingest, ready[i].data.ptr);
        flow = own > flow ? own : flow;
        pace_give_way(ingest->model->pace);
    }
    connections_bury(&ingest->connections);
    if (count > 0)
        store_wake(ingest->clients.store, false);

    int64_t pause_ms = flow == FLOW_BURST ? BURST_PAUSE_MS : 0;
    if (flow == FLOW_TRICKLE && count > 0)
        pause_ms =
            min_i64((int64_t)ingest->connections.count / CONNECTIONS_PER_PAUSE_MS, MAX_PAUSE_MS);
    uv_idle_stop(&ingest->next_turn);
    if (pause_ms > 0) {
        uv_poll_stop(arrivals);
        uv_timer_start(&ingest->pause, on_pause_over, (uint64_t)pause_ms, 0);
    } else if (uv_is_active((uv_handle_t *)arrivals)) {
        return;
    } else if (flow == FLOW_WAITING) {
        /* To watch an epoll set again, the kernel visits all that is in it. */
        uv_idle_start(&ingest->next_turn, on_next_turn);
    } else {
        uv_poll_start(arrivals, UV_READABLE, on_arrival);
    }
}

static void expect_streams(struct ingest *ingest, const struct process *process, bool same_boot)
{
    for (size_t i = 0; process->life.state == STATE_RUNNING && i < process->stream_count; i++) {
        struct stream *stream = process->streams[i];
        if (stream->open || stream == process_own_stream(process) ||
            (stream->is_observer && process->observer))
            client_create(&ingest->clients, stream, same_boot);
    }
    keep_scanning(ingest);
}

void ingest_start(struct ingest *ingest, int listen_fd, bool same_boot)
{
    uv_loop_t *loop = ingest->clients.loop;
    struct model *model = ingest->model = ingest->clients.model;
    model->pid_namespace = pid_namespace_own();
    model->scan.run = scan;
    model->scan.context = ingest;
    ingest->clients.has_proc = pid_namespace_has_proc();
    int epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    ingest->clients.exits_fd = epoll_create1(EPOLL_CLOEXEC);
    if (epoll_fd < 0 || ingest->clients.exits_fd < 0)
        log_fatal("cannot watch connections: %s", strerror(errno));
    ingest->connections =
        (struct connections){loop, model, epoll_fd, on_frame, on_close, .context = ingest};
    ingest->listen_fd = listen_fd;
    uv_poll_init(loop, &ingest->listener, listen_fd);
    uv_poll_init(loop, &ingest->arrivals, epoll_fd);
    uv_poll_init(loop, &ingest->exits, ingest->clients.exits_fd);
    ingest->exits.data = &ingest->clients;
    uv_poll_start(&ingest->exits, UV_READABLE, on_exits);
    uv_timer_init(loop, &ingest->pause);
    uv_timer_init(loop, &ingest->scan);
    uv_idle_init(loop, &ingest->next_turn);
    ingest->next_turn.data = ingest;
    ingest->listener.data = ingest->arrivals.data = ingest->pause.data = ingest->scan.data = ingest;
    uv_poll_start(&ingest->listener, UV_READABLE, on_connection);
    uv_poll_start(&ingest->arrivals, UV_READABLE, on_arrival);
    connections_user(&ingest->connections, geteuid());
    for (struct job *job = model->running; job; job = job->next) {
        if (!same_boot) {
            job->clues.restarted_ms = model_timeline_ms(model, 0);
            job->changed = true;
        }
        for (size_t i = 0; i < job->process_count; i++)
            expect_streams(ingest, job->processes[i], same_boot);
    }
}

void ingest_listen_anew(struct ingest *ingest)
{
    uv_poll_start(&ingest->listener, UV_READABLE, on_connection);
}

void ingest_stop(struct ingest *ingest)
{
    struct connection **open = connections_list(&ingest->connections);
    for (struct connection **each = open; *each; each++)
        connection_drain(*each);
    free(open);
    clients_scan(&ingest->clients, clock_now_ns(), true);
    for (struct job *job = ingest->model->running; job; job = job->next)
        job_refresh(job, REFRESH_HISTOGRAMS);
    while (ingest->clients.count > 0)
        client_destroy(ingest->clients.list[0]);
}
