#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>
#include <utlist.h>

#include "common/alloc.h"
#include "daemon/ingest/socket/internal.h"
#include "daemon/log.h"
#include "daemon/model/jobs/watermark.h"

enum {
    /* With the model's margin, a bin is served about 50 ms after it ends at worst. */
    SCAN_MS = 40,
    /* After a longer pause, deaths may be waiting behind the timer. */
    STALL_MS = 4 * SCAN_MS,
    ADVANCE_PAUSE_NS = 5000, /* for each running process, since an advance visits them all */
    ACCEPTS_PER_TURN = 64,
};

static void on_connection(uv_poll_t *listener, int status, int events)
{
    (void)status, (void)events;
    struct ingest *ingest = listener->data;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int fd = accept4(ingest->listen_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            connection_open(ingest, fd);
            continue;
        }
        /* Out of descriptors, the socket stays readable. Clients wait in its queue and lose
         * nothing. */
        if (errno != EAGAIN && errno != ECONNABORTED) {
            ingest->model->counters.connections_refused++;
            ingest->accept_paused = true;
            uv_poll_stop(listener);
            ingest_ensure_scanning(ingest);
        }
        return;
    }
}

static void advance(struct ingest *ingest, int64_t now_ns)
{
    model_advance(ingest->model, model_timeline_ms(ingest->model, now_ns));
    ingest->hooks.advanced(ingest->hooks.context);
}

void ingest_bins_arrived(struct ingest *ingest)
{
    int64_t now_ns = monotonic_ns();
    if (now_ns - ingest->arrived_ns < (int64_t)ingest->model->running_processes * ADVANCE_PAUSE_NS)
        return;
    ingest->arrived_ns = now_ns;
    advance(ingest, now_ns);
}

static void on_scan(uv_timer_t *timer)
{
    struct ingest *ingest = timer->data;
    int64_t now_ns = monotonic_ns();
    bool stalled = now_ns - ingest->scanned_ns > STALL_MS * NS_PER_MS;
    ingest->scanned_ns = now_ns;
    scan_clients(ingest, now_ns, stalled);
    connections_bury(ingest);
    advance(ingest, now_ns);
    ingest->hooks.changed(ingest->hooks.context, false);

    if (ingest->accept_paused)
        uv_poll_start(&ingest->listener, UV_READABLE, on_connection);
    ingest->accept_paused = false;
    if (ingest->client_count == 0)
        uv_timer_stop(timer);
}

void ingest_ensure_scanning(struct ingest *ingest)
{
    if (!uv_is_active((uv_handle_t *)&ingest->scan_timer))
        uv_timer_start(&ingest->scan_timer, on_scan, SCAN_MS, SCAN_MS);
}

struct ingest *ingest_start(uv_loop_t *loop, struct model *model, int listen_fd, bool same_boot,
                            const struct ingest_hooks *hooks)
{
    struct ingest *ingest = alloc_zeroed(1, sizeof *ingest);
    *ingest = (struct ingest){
        .loop = loop, .model = model, .hooks = *hooks, .listen_fd = listen_fd, .busy = 2};
    int error = arrivals_start(ingest);
    if (error) {
        log_line(LOG_ERR, "cannot watch connections: %s", uv_strerror(error));
        free(ingest);
        return NULL;
    }
    uv_timer_init(loop, &ingest->scan_timer);
    uv_poll_init(loop, &ingest->listener, listen_fd);
    ingest->scan_timer.data = ingest->listener.data = ingest;
    uv_poll_start(&ingest->listener, UV_READABLE, on_connection);
    user_get(ingest, geteuid());

    struct job *job = NULL;
    DL_FOREACH (model->running, job) {
        for (size_t i = 0; i < job->process_count; i++) {
            struct process *process = job->processes[i];
            for (size_t s = 0; process->life.state == STATE_RUNNING && s < process->stream_count;
                 s++)
                if (process->streams[s]->open ||
                    process->streams[s] == process_own_stream(process) ||
                    (process->streams[s]->is_observer && process->observer))
                    client_create(ingest, process->streams[s], same_boot);
        }
    }
    return ingest;
}

void ingest_release(struct ingest *ingest)
{
    if (--ingest->busy > 0)
        return;
    connections_bury(ingest);
    users_free(ingest);
    free(ingest);
}

static void on_closed(uv_handle_t *handle)
{
    ingest_release(handle->data);
}

void ingest_stop(struct ingest *ingest)
{
    while (ingest->connections) {
        struct connection *connection = ingest->connections;
        connection_drain(connection);
        connection_close(connection);
    }
    scan_clients(ingest, monotonic_ns(), true);
    struct job *job = NULL;
    DL_FOREACH (ingest->model->running, job)
        job_refresh(job, REFRESH_HISTOGRAMS);
    while (ingest->client_count > 0)
        client_destroy(ingest->clients[0]);
    arrivals_stop(ingest, on_closed);
    uv_close((uv_handle_t *)&ingest->scan_timer, on_closed);
    uv_close((uv_handle_t *)&ingest->listener, on_closed);
    close(ingest->listen_fd);
}

size_t ingest_connections(const struct ingest *ingest)
{
    return ingest->connection_count;
}

void ingest_await_commit(struct connection *connection)
{
    struct ingest *ingest = connection->ingest;
    assert(connection->fd >= 0);
    if (!connection->prev_flushing)
        DL_APPEND2(ingest->flushing, connection, prev_flushing, next_flushing);
    connection->flush_is_taken = false;
    model_set_clock(ingest->model, ingest_now_ms(ingest));
    ingest->hooks.changed(ingest->hooks.context, true);
}

void ingest_stop_awaiting(struct connection *connection)
{
    if (connection->prev_flushing)
        DL_DELETE2(connection->ingest->flushing, connection, prev_flushing, next_flushing);
    connection->prev_flushing = NULL;
}

/* The visit may take its own connection off the list of those that are flushing. */
static void visit_committing(struct ingest *ingest, void (*visit)(struct connection *connection))
{
    bool all = ingest->commit_is_for_all;
    for (struct connection *next = all ? ingest->connections : ingest->flushing; next;) {
        struct connection *connection = next;
        next = all ? connection->next : connection->next_flushing;
        visit(connection);
    }
}

static void note_committing(struct connection *connection)
{
    const struct decoder *decoder = &connection->decoder;
    const struct stream *stream = decoder->stream;
    connection->flush_is_taken = true;
    connection->committing.token = decoder->token;
    if (!stream)
        connection->committing.sequence = decoder->sequence;
    else
        connection->committing.sequence =
            stream->process->changed ? stream->saved_sequence : stream->sequence;
}

/* In a crowd, a commit for one flush costs the others nothing. They hear of the next full one. */
void ingest_commit_began(struct ingest *ingest, bool is_full)
{
    ingest->commit_is_for_all = is_full || !ingest_is_crowded(ingest);
    visit_committing(ingest, note_committing);
}

/* A thousand sends in a row would hold up replies. Where nobody waits, the news goes out when the
 * client is next heard, or failing that after the next full commit. */
static void note_stored(struct connection *connection)
{
    bool is_due = !ingest_is_crowded(connection->ingest) ||
                  connection->stored.sequence != connection->acknowledged.sequence ||
                  connection->committing.token != connection->acknowledged.token;
    connection->stored = connection->committing;
    if (is_due)
        connection_acknowledge(connection);
    if (connection->flush_is_taken)
        ingest_stop_awaiting(connection);
}

void ingest_commit_ended(struct ingest *ingest)
{
    visit_committing(ingest, note_stored);
}
