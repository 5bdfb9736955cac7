#include "client-lib/src/transport/link.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "client-lib/src/host/clock.h"
#include "client-lib/src/host/log.h"

enum { READS_PER_STEP = 64, SENDS_PER_STEP = 32, REFUSAL_RETRY_S = 10, SOCKET_BYTES = 1 << 20 };

void link_init(struct link *link, const struct settings *settings, const struct hello *hello,
               const struct arena *arena, struct journal *journal)
{
    /* The buffers are left untouched, so that they cost no memory until they are needed. */
    memset(link, 0, offsetof(struct link, replies));
    pthread_mutex_init(&link->lock.mutex, NULL);
    link->settings = settings;
    link->hello = hello;
    link->arena = arena;
    link->journal = journal;
    STORE(link->status, -ENOTCONN);
}

static void disconnect(struct link *link, int error)
{
    descriptor_close(&link->socket);
    STORE(link->status, error);
    log_line(error, "lost the daemon");
}

static int connect_to(struct link *link, const char *path, enum sender_trust trust)
{
    int fd = sender_connect(path, trust, 0);
    int error = fd < 0 ? fd : descriptor_adopt(&link->socket, fd);
    if (error)
        return error;
    /* The daemon leaves a burst for a millisecond at a time, so that needs room. */
    setsockopt(LOAD(link->socket.fd), SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BYTES}, sizeof(int));
    log_line(0, "connected to %s", path);
    return 0;
}

static int connect_to_default(struct link *link)
{
    const char *own = link->settings->user_socket;
    int error = own[0] ? connect_to(link, own, SENDER_TRUST_SELF) : -ENOENT;
    if (!error || error == -EAGAIN) /* a daemon with a full backlog is still the right one */
        return error;
    int system_error = connect_to(link, PATHS_SYSTEM_SOCKET, SENDER_TRUST_ANYONE);
    return system_error == -ENOENT ? error : system_error;
}

static void reconnect(struct link *link)
{
    const char *path = link->settings->socket;
    int error = path[0] ? connect_to(link, path, SENDER_TRUST_ANYONE) : connect_to_default(link);
    if (error && error != LOAD(link->status))
        log_line(error, "no daemon yet at %s", path[0] ? path : link->settings->user_socket);
    STORE(link->status, error);
    STORE(link->refusal, 0);
    link->replies = (struct sender_replies){0};
    link->progress = (struct link_progress){
        .parcel = {(const uint8_t *)link->hello, link->hello->fixed.header.size, NULL}};
}

static int receive(struct link *link)
{
    struct sender_replies *replies = &link->replies;
    int error = 0;
    for (int i = 0; i < READS_PER_STEP && !error; i++)
        error = sender_read(LOAD(link->socket.fd), replies);
    journal_acknowledge(link->journal, replies->sequence);
    if (replies->token > LOAD(link->stored_token) && replies->token <= link->progress.flush_token)
        STORE(link->stored_token, replies->token);
    if (!replies->refused)
        return error == -EAGAIN ? 0 : error;
    log_line(0, "the daemon refused this process: %s", replies->cause);
    STORE(link->refusal, error);
    link->retry_ns = clock_now_ns() + REFUSAL_RETRY_S * NS_PER_S;
    return error;
}

/* Each of these four fills the parcel and returns true, if it has something to send. */

static bool next_segment(struct link *link)
{
    unsigned index = link->progress.segments;
    if (index == LOAD_ACQUIRE(link->arena->count))
        return false;
    link->progress.segments++;
    struct frame_segment frame = {{sizeof frame, FRAME_SEGMENT, 0}, .index = index};
    link->progress.parcel = (struct parcel){memcpy(link->buffer, &frame, sizeof frame),
                                            sizeof frame, &link->arena->segments[index].memfd};
    return true;
}

static bool next_definitions(struct link *link)
{
    const struct shared_header *header = link->journal->header;
    uint32_t sent = link->progress.definitions_bytes;
    uint32_t written = LOAD_ACQUIRE(header->definitions_bytes);
    if (written <= sent || written > SHARED_DEFINITIONS_BYTES)
        return false;
    link->progress.definitions_bytes = written;
    link->progress.parcel = (struct parcel){
        (const uint8_t *)header + SHARED_DEFINITIONS_OFFSET + sent, written - sent, NULL};
    return true;
}

static bool next_flush(struct link *link)
{
    struct link_progress *progress = &link->progress;
    if (progress->waiting_token == progress->flush_token || !progress->resumed ||
        progress->position < progress->waiting_position)
        return false;
    progress->flush_token = progress->waiting_token;
    struct frame_flush frame = {{sizeof frame, FRAME_FLUSH, 0}, progress->flush_token};
    progress->parcel =
        (struct parcel){memcpy(link->buffer, &frame, sizeof frame), sizeof frame, NULL};
    return true;
}

static bool next_journal(struct link *link, uint64_t head)
{
    struct link_progress *progress = &link->progress;
    uint8_t *batch = link->buffer + sizeof(struct frame_resume);
    struct journal_mark tail;
    size_t size =
        journal_read(link->journal, progress->position, head, batch, LINK_BATCH_BYTES, &tail);
    progress->parcel = (struct parcel){batch, size, NULL};
    if (!progress->resumed || progress->position < tail.position) {
        struct frame_resume frame = {{sizeof frame, FRAME_RESUME, 0}, tail.sequence, tail.events};
        progress->parcel =
            (struct parcel){memcpy(link->buffer, &frame, sizeof frame), sizeof frame + size, NULL};
        progress->resumed = true;
        progress->position = tail.position;
    }
    progress->position += size;
    return progress->parcel.size > 0;
}

static bool next_parcel(struct link *link)
{
    struct link_progress *progress = &link->progress;
    uint64_t token = LOAD_ACQUIRE(link->requested_token);
    /* Read before the definitions are, so that no frame gets ahead of a name that it uses. */
    uint64_t head = journal_head(link->journal);
    if (progress->waiting_token == progress->flush_token && token > progress->flush_token &&
        token > LOAD(link->stored_token)) {
        progress->waiting_token = token;
        progress->waiting_position = head;
    }
    return next_segment(link) || next_definitions(link) || next_flush(link) ||
           next_journal(link, head);
}

static int send_parcel(struct link *link)
{
    struct parcel *parcel = &link->progress.parcel;
    if (parcel->memfd && !descriptor_valid(parcel->memfd)) { /* the daemon keeps what it has */
        *parcel = (struct parcel){0};
        return 0;
    }
    ssize_t sent = sender_write(LOAD(link->socket.fd), parcel->bytes, parcel->size,
                                parcel->memfd ? LOAD(parcel->memfd->fd) : -1);
    if (sent < 0)
        return (int)sent;
    link->progress.first_segment_sent |= parcel->memfd == &link->arena->segments[0].memfd;
    *parcel = (struct parcel){parcel->bytes + sent, parcel->size - (size_t)sent, NULL};
    return 0;
}

static enum link_state transmit(struct link *link)
{
    for (int i = 0; i < SENDS_PER_STEP; i++) {
        if (!link->progress.parcel.size && !next_parcel(link))
            return LINK_DRAINED;
        int error = send_parcel(link);
        if (error == -EAGAIN)
            return LINK_FULL;
        if (error == -ETOOMANYREFS || error == -ENOBUFS || error == -ENOMEM)
            return LINK_LATER;
        if (error) {
            int reason = descriptor_valid(&link->socket) ? receive(link) : 0;
            disconnect(link, reason ? reason : error);
            return LINK_DOWN;
        }
    }
    return LINK_MORE;
}

enum link_state link_step(struct link *link, enum link_urgency urgency)
{
    if (urgency == LINK_ALWAYS)
        lock_take(&link->lock);
    else if (!lock_try(&link->lock))
        return LINK_LATER;
    if (LOAD(link->socket.fd)) {
        int error = descriptor_valid(&link->socket) ? receive(link) : -EBADF;
        if (error)
            disconnect(link, error);
    }
    if (!LOAD(link->socket.fd) && clock_now_ns() >= link->retry_ns)
        reconnect(link);
    enum link_state state = LOAD(link->socket.fd) ? transmit(link) : LINK_DOWN;
    bool mapped = link->progress.first_segment_sent && !link->progress.parcel.memfd &&
                  link->progress.segments == LOAD(link->arena->count);
    STORE(link->handed_over, state == LINK_DRAINED || (state != LINK_DOWN && mapped));
    lock_release(&link->lock);
    return state;
}

void link_wait(const struct link *link, enum link_state state, int64_t timeout_ns)
{
    if (state == LINK_MORE || timeout_ns <= 0)
        return;
    if (state == LINK_LATER)
        descriptor_wait(0, 0, timeout_ns < NS_PER_MS ? timeout_ns : NS_PER_MS);
    else
        descriptor_wait(LOAD(link->socket.fd), state == LINK_FULL ? POLLIN | POLLOUT : POLLIN,
                        timeout_ns);
}

void link_hand_over(struct link *link, int64_t deadline_ns)
{
    do {
        enum link_state state = link_step(link, LINK_UNLESS_BUSY);
        bool backlog_full = LOAD(link->status) == -EAGAIN;
        if (state == LINK_DOWN ? !backlog_full : state != LINK_LATER && LOAD(link->handed_over))
            return;
        link_wait(link, state == LINK_DOWN ? LINK_LATER : state, deadline_ns - clock_now_ns());
    } while (clock_now_ns() < deadline_ns);
}
