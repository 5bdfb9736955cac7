#include "daemon/ingest/socket/client.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "daemon/ingest/socket/peer.h"
#include "daemon/log.h"
#include "daemon/model/jobs/joining/join.h"
#include "daemon/model/jobs/joining/lifecycle.h"

/* The library reconnects within a quarter of this. Longer means an exec, or a stopped process. */
#define AWAY_NS NS_PER_S
/* A connection that waited out a restart in the socket's queue is read well within this. */
#define QUEUED_NS (200 * NS_PER_MS)
/* A death is taken to be now if the process was known to live this recently. */
#define PROMPT_NS (100 * NS_PER_MS)
#define LOOK_NS (250 * NS_PER_MS)
/* After a restart, what runs this long without coming back is taken for a stranger with the pid. */
#define STRAY_NS (5 * NS_PER_S)

static const struct shared_header *header_of(const struct client *client)
{
    return client->boards_invalid ? NULL : boards_header(&client->boards);
}

/* Passes on whether a read went well. If not, only the frames count from now on. */
static bool check(struct client *client, int status)
{
    static const char cause[] =
        "its shared memory has been overwritten, so regions are no longer read";
    if (status == 0)
        return true;
    client->boards_invalid = true;
    client->stream->sources &= ~HELLO_SENDS_REGIONS;
    job_lose(client->stream->process->job, LOSS_boards_invalid, 1);
    if (client->connection)
        connection_refuse(client->connection, EPROTO, cause);
    else
        log_line(LOG_WARNING, "pid %u: %s", client->stream->peer_pid, cause);
    return false;
}

static bool has_boards(struct client *client)
{
    return client->stream->open && header_of(client) &&
           check(client, boards_discover(&client->boards));
}

static void refresh(struct stream *stream, enum refresh_depth depth)
{
    struct client *client = stream->reader;
    boards_record_busy(&client->boards);
    if (depth > REFRESH_BINS && has_boards(client))
        check(client, boards_read_regions(&client->boards, depth, clock_now_ns()));
}

/* While it is connected, its pid is its own. A client without boards may speak for another. */
static int64_t read_cpu_ns(const struct stream *stream)
{
    const struct client *client = stream->reader;
    return client->connection && stream->peer_pid && header_of(client) ? peer_cpu_ns(stream)
                                                                       : UNMEASURED;
}

static bool read_spans(const struct stream *stream, size_t thread, struct spans *out)
{
    const struct client *client = stream->reader;
    return stream->open && header_of(client) &&
           boards_read_spans(&client->boards, thread, clock_now_ns(), out);
}

/* A FLUSH can be read long after its sender's death, so bins go only to its last sign of life. */
void client_flush(struct client *client)
{
    if (has_boards(client) && ACQUIRE(header_of(client)->state) == SHARED_RUNNING) {
        int64_t now_ns = clock_now_ns();
        int64_t sign_ns = clamp_i64(boards_last_sign_ns(&client->boards), 0, now_ns - NS_PER_MS);
        check(client, boards_read_ahead(&client->boards, ceil_to(sign_ns + 1, NS_PER_MS)));
    }
    refresh(client->stream, REFRESH_HISTOGRAMS);
}

static void unwatch(struct client *client)
{
    if (client->is_watched)
        close(client->pidfd);
    client->is_watched = false;
}

static void watch(struct client *client)
{
    if (client->is_watched)
        return;
    client->pidfd = peer_open(client->stream);
    client->gone |= client->pidfd == -ESRCH;
    client->is_watched = client->pidfd >= 0;
    struct epoll_event event = {EPOLLIN, {.ptr = client}};
    if (client->is_watched &&
        epoll_ctl(client->set->exits_fd, EPOLL_CTL_ADD, client->pidfd, &event))
        unwatch(client);
}

/* One at a time, since each can end other clients. */
void clients_take_exits(struct clients *set)
{
    for (struct epoll_event event; epoll_wait(set->exits_fd, &event, 1, 0) == 1;) {
        struct client *client = event.data.ptr;
        client->gone = true;
        unwatch(client);
        client_survives(client, false);
    }
}

/* A client that the daemon has yet to hear reconnects as soon as it runs, whereas one that is
 * stopped must be waited for. The first readings may include work from before the stop. */
static bool strays(struct client *client, enum peer_sign sign, int64_t now_ns)
{
    bool is_known = client->alive_ns || sign == PEER_LIVES ||
                    (client->is_watched && client->stream->peer_serial);
    bool is_early = !client->look_ns || now_ns - client->detached_ns < AWAY_NS;
    if (is_known || is_early || client->set->is_deaf)
        client->stray_ns = 0;
    else if (sign == PEER_RAN && !client->stray_ns)
        client->stray_ns = now_ns;
    return client->stray_ns && now_ns - client->stray_ns > STRAY_NS;
}

/* Stands in for a pidfd where there is none, and checks one that may be a stranger's. */
static void look(struct client *client, int64_t now_ns)
{
    struct stream *stream = client->stream;
    const struct shared_header *header = header_of(client);
    if (client->gone || !stream->peer_pid ||
        (client->connection && client->is_watched && stream->peer_serial)) {
        client->look_ns = INT64_MAX;
        return;
    }
    enum peer_sign sign = peer_read_clock(stream);
    bool is_plain =
        sign == PEER_ENDED || (client->connection && (client->is_watched || sign == PEER_RAN));
    if (!is_plain && client->set->has_proc)
        sign = peer_read_proc(stream, sign);
    bool has_exited = !client->connection && header && ACQUIRE(header->state) == SHARED_EXITED;
    client->gone = sign == PEER_ENDED || has_exited || strays(client, sign, now_ns);
    if (client->gone)
        unwatch(client);
    else if (client->alive_ns && !client->is_watched)
        client->alive_ns = now_ns;
    /* A socket closes a moment before its process is dead. */
    bool may_be_dying = !client->connection && now_ns - client->detached_ns < AWAY_NS;
    client->look_ns = may_be_dying ? now_ns : now_ns + LOOK_NS;
}

struct client *client_create(struct clients *set, struct stream *stream, bool pid_is_valid)
{
    struct client *client = alloc_zeroed(1, sizeof *client);
    client->set = set;
    client->stream = client->boards.stream = stream;
    client->detached_ns = clock_now_ns();
    client->gone = !pid_is_valid;
    stream->reader = client;
    stream->refresh = refresh;
    stream->read_cpu_ns = read_cpu_ns;
    stream->read_spans = read_spans;
    if (pid_is_valid)
        watch(client);
    client->place = set->count++;
    set->list = alloc_extend(set->list, &set->room, set->count, sizeof(struct client *));
    set->list[client->place] = client;
    return client;
}

void client_destroy(struct client *client)
{
    struct connection *connection = client->connection;
    if (connection) {
        connection->decoder.sequence = client->stream->sequence;
        connection->decoder.stream = NULL;
        connection->client = NULL;
    }
    client->stream->reader = NULL;
    client->stream->refresh = NULL;
    client->stream->read_cpu_ns = NULL;
    client->stream->read_spans = NULL;
    unwatch(client);
    boards_close(&client->boards);
    struct client *last = client->set->list[--client->set->count];
    client->set->list[client->place] = last;
    last->place = client->place;
    free(client);
}

void client_detach(struct client *client)
{
    client->connection->client = NULL;
    client->stream->detached = true;
    client->connection = NULL;
    client->detached_ns = clock_now_ns();
    client->look_ns = client->detached_ns + (client->is_watched ? AWAY_NS : 0);
}

/* When a stream fell silent. The daemon may have been away, so "now" is only an upper bound. */
static int64_t silent_since_ns(const struct client *client)
{
    const struct shared_header *header = header_of(client);
    int64_t latest_ns = client->connection ? clock_now_ns() : client->detached_ns;
    if (!header)
        return latest_ns;
    if (ACQUIRE(header->state) != SHARED_RUNNING)
        return clamp_i64(LOAD(header->stop_ns), 0, clock_now_ns());
    int64_t sign_ns =
        clamp_i64(max_i64(boards_last_sign_ns(&client->boards), client->alive_ns), 0, latest_ns);
    return latest_ns - sign_ns <= PROMPT_NS ? latest_ns
                                            : min_i64(ceil_to(sign_ns + 1, NS_PER_MS), latest_ns);
}

static void hold_spans(const struct boards *boards, int64_t end_ns)
{
    struct stream *stream = boards->stream;
    for (size_t i = 0; i < stream->thread_count; i++) {
        struct spans spans = {0};
        if (!boards_read_spans(boards, i, end_ns, &spans))
            continue;
        free(stream->threads[i].spans.list);
        stream->threads[i].spans = spans;
        stream->has_new_spans = true;
    }
}

/* Takes what the shared memory still holds. Drain the socket first: it has older frames. */
static void close_stream(struct client *client)
{
    struct stream *stream = client->stream;
    struct boards *boards = &client->boards;
    job_give_way(stream->process->job);
    if (has_boards(client)) {
        int64_t end_ns = silent_since_ns(client);
        boards->is_closing = true;
        if (check(client, boards_read_journal(boards, timeline_now_ms(client->set->model))) &&
            check(client, boards_read_busy(boards, end_ns)) &&
            check(client, boards_read_regions(boards, REFRESH_HISTOGRAMS, end_ns)))
            hold_spans(boards, end_ns);
        boards->is_closing = false;
    }
    boards_record_busy(boards);
    for (size_t i = 0; i < stream->thread_count; i++)
        stream->threads[i].alive = false;
    stream->open = false;
    process_touch(stream->process);
}

/* The stream's client once its socket is read out, or NULL if it has none by then. */
static struct client *drained(struct stream *stream)
{
    struct client *client = stream->reader;
    if (client && client->connection)
        connection_drain(client->connection);
    return stream->reader;
}

static struct life infer_ending(const struct client *client)
{
    const struct stream *stream = client->stream;
    const struct shared_header *header = header_of(client);
    const struct model *model = client->set->model;
    struct life ending = {.state = STATE_VANISHED, .exit_code = UNMEASURED};
    if (header && ACQUIRE(header->state) == SHARED_EXITED) {
        ending.state = STATE_FINISHED;
        ending.exit_code = (int)((unsigned)LOAD(header->exit_code) & 0xffU);
    }
    /* A process from before a restart that never came back ends where its data does. */
    ending.end_ms = max_i64(stream->process->latest.time_ns / NS_PER_MS + 1,
                            stream->reported_ms[SOURCE_REGIONS]);
    if (header || client->alive_ns) {
        int64_t end_ns = max_i64(silent_since_ns(client), client->alive_ns);
        ending.end_ms = max_i64(ending.end_ms, model_timeline_ms(model, end_ns + NS_PER_MS - 1));
    }
    return ending;
}

/* The process's observer, or its own newest client; NULL if there is none. */
static struct client *client_of(const struct process *process, bool observer)
{
    for (size_t i = process->stream_count; i-- > 0;)
        if (process->streams[i]->reader && process->streams[i]->is_observer == observer)
            return process->streams[i]->reader;
    return NULL;
}

bool process_is_unheard(const struct process *process)
{
    const struct client *own = client_of(process, false);
    return own && own->alive_ns == 0;
}

static void retire(struct client *client)
{
    close_stream(client);
    if (client->stream->is_observer)
        model_end_observer(client->stream, &(struct life){.state = STATE_VANISHED,
                                                          .end_ms = infer_ending(client).end_ms,
                                                          .exit_code = UNMEASURED});
    client_destroy(client);
}

/* `told` is NULL only if the process has a client. Its own knows more than "vanished". */
static void end_process(struct clients *set, struct process *process, const struct life *told)
{
    struct client *witness = client_of(process, false);
    if (!witness && !told)
        witness = client_of(process, true);
    struct life life = told ? *told : (struct life){0};
    if (witness && (!told || told->state == STATE_VANISHED)) {
        close_stream(witness);
        life = infer_ending(witness);
    }
    for (size_t i = 0; i < process->stream_count; i++)
        if (process->streams[i]->reader)
            retire(process->streams[i]->reader);
    model_end_process(process, &life);
    store_wake(set->store, process->job->running == 0);
    if (process->job->running == 0)
        set->advanced(set->context);
}

/* False if an EXIT among those frames has ended the process. */
static bool drain_process(struct process *process)
{
    for (size_t i = 0; i < process->stream_count; i++)
        drained(process->streams[i]);
    return process->life.state == STATE_RUNNING;
}

/* The tree runs on. Whatever reports by itself goes on doing so, and the rest finishes here. */
static void stop_watching(struct client *observer, const struct life *ending)
{
    struct clients *set = observer->set;
    struct process *root = observer->stream->process;
    close_stream(observer);
    model_end_observer(observer->stream, ending);
    client_destroy(observer);
    model_urge(root->job); /* which its FLUSH, having no stream by then, cannot do */
    struct client *own = client_of(root, false);
    if (!own || own->gone)
        end_process(set, root, own ? NULL : ending);
}

void client_end(struct client *client, const struct life *ending)
{
    struct clients *set = client->set;
    struct process *process = client->stream->process;
    if (!drain_process(process))
        return;
    struct client *other = client_of(process, !client->stream->is_observer);
    if (ending && ending->exit_code == EXIT_UNWATCHED)
        stop_watching(client, ending);
    else if (ending && life_lacks_status(ending) && other && client->stream->is_observer)
        end_process(set, process, NULL); /* the program knows more than who watched it */
    else if (ending || !other || other->gone)
        end_process(set, process, ending);
    else if (client->stream->is_observer)
        retire(client); /* the program outlives it */
    else if (client->stream->open)
        close_stream(client); /* the observer will tell how it ended */
}

void observed_process_ended(struct clients *set, struct process *process, const struct life *ending)
{
    struct life *life = &process->life;
    if (drain_process(process)) {
        end_process(set, process, ending);
    } else if (life->state == STATE_VANISHED) {
        *life = (struct life){ending->state, life->start_ms, life->end_ms, ending->exit_code,
                              ending->signal};
        process_touch(process);
    }
}

void client_attach(struct clients *set, struct connection *connection)
{
    struct stream *stream = connection->decoder.stream;
    struct process *process = stream->process;
    for (size_t i = 0; i < process->stream_count; i++) {
        struct client *earlier = drained(process->streams[i]);
        if (earlier && earlier->stream == stream && earlier->connection) {
            connection_close(earlier->connection);
        } else if (earlier && earlier->stream != stream && !earlier->connection &&
                   !earlier->stream->is_observer && !stream->is_observer) {
            retire(earlier); /* the image before an exec */
        }
    }
    if (process->life.state != STATE_RUNNING) {
        connection->decoder.stream = NULL;
        return;
    }
    struct client *client = stream->reader ? stream->reader : client_create(set, stream, true);
    client->connection = connection;
    stream->detached = false;
    connection->client = client;
    connection->decoder.sequence = stream->sequence;
    if (client->boards_invalid)
        stream->sources &= ~HELLO_SENDS_REGIONS;
    client->alive_ns = max_i64(client->alive_ns, 1);
    client->gone = false;
    if (!client->is_watched)
        stream->peer_serial = 0; /* whoever has connected is its process now */
    watch(client);
    stream->peer_cpu_ns = 0;
    look(client, clock_now_ns());
    /* A job that is stored at once keeps its id through a crash. */
    if (process->job->process_count == 1)
        model_urge(process->job);
    store_wake(set->store, process->job->urgent);
}

bool client_survives(struct client *client, bool ask)
{
    if (ask && client->is_watched)
        client->gone = poll(&(struct pollfd){.fd = client->pidfd, .events = POLLIN}, 1, 0) > 0;
    else if (ask && !client->gone)
        watch(client);
    if (ask && !client->is_watched)
        look(client, clock_now_ns());
    /* One that was never heard by this daemon may have a connection waiting with its last words. */
    if (!client->gone ||
        (client->alive_ns == 0 && clock_now_ns() - client->detached_ns < QUEUED_NS))
        return true;
    client_end(client, NULL);
    return false;
}

/* Reads the boards, and gives up on a stream that has stopped or stays away. May end it. */
static void scan(struct client *client, int64_t now_ns)
{
    struct stream *stream = client->stream;
    const struct shared_header *header = header_of(client);
    bool away = !client->connection && now_ns - client->detached_ns > AWAY_NS;
    if (client->connection || (client->is_watched && client->alive_ns))
        client->alive_ns = now_ns;

    if (away && !stream->peer_pid) {
        client_end(client, NULL); /* in another pid namespace, a socket is all there is to go by */
    } else if (stream->open && (away || (header && ACQUIRE(header->state) != SHARED_RUNNING))) {
        if (drained(stream))
            close_stream(client);
    } else if (client->connection && has_boards(client)) {
        check(client, boards_read_busy(&client->boards,
                                       floor_to(now_ns, NS_PER_MS) - MODEL_MARGIN_MS * NS_PER_MS));
        if (stream->region_count > client->set->most_regions)
            client->set->most_regions = stream->region_count;
        if (client->boards.is_due) {
            job_give_way(stream->process->job);
            refresh(stream, REFRESH_TOTALS);
        }
    }
}

void client_visit(struct client *client, int64_t now_ns, bool ask)
{
    if (now_ns >= client->look_ns)
        look(client, now_ns);
    if (client_survives(client, ask && !client->is_watched))
        scan(client, now_ns);
}
