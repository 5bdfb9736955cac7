#include "client-lib/src/session/link.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client-lib/src/host/log.h"
#include "client-lib/src/host/proc.h"
#include "client-lib/src/session/session.h"
#include "proto/sender/identity.h"
#include "proto/sender/sender.h"

enum { READS_PER_STEP = 64, SENDS_PER_STEP = 32, REFUSAL_RETRY_S = 10, SOCKET_BYTES = 1 << 20 };

static struct line {
    struct lock lock;
    struct descriptor socket;
    _Atomic int status;  /* 0 when connected, else a negative errno */
    _Atomic int refusal; /* the daemon's, until the next connection */
    /* Raised with release after what is to be flushed; pairs with the sender's acquire. */
    _Atomic uint64_t requested_token;
    _Atomic uint64_t stored_token; /* the highest that the daemon has acknowledged */
    _Atomic bool handed_over;      /* after the last step, the daemon could get at everything */
    int64_t retry_ns;              /* after a refusal */
    /* What has been handed out for this connection. */
    struct progress {
        struct parcel {
            const uint8_t *bytes;
            size_t size;
            const struct descriptor *memfd; /* travels with the first byte, or NULL */
        } parcel;                           /* what remains of the frames being sent */
        bool resumed;
        bool first_segment_sent;
        unsigned segments;
        uint32_t definitions_bytes;
        uint64_t position;
        uint64_t flush_token;
        uint64_t waiting_token; /* a flush that goes once the journal is sent up to... */
        uint64_t waiting_position;
    } progress;
    struct sender_replies replies;
    uint8_t buffer[sizeof(struct frame_resume) + LINK_BATCH_BYTES];
} line;

/* The parent is the one that /proc names, which may count the pids of another namespace. */
static void read_start_ticks(struct frame_hello *hello)
{
    struct stat_line stat;
    bool is_known = proc_read_stat(0, &stat) == 0;
    hello->start_ticks = is_known ? stat.start_ticks : 0;
    is_known = is_known && stat.parent_pid && proc_read_stat(stat.parent_pid, &stat) == 0;
    hello->parent_start_ticks = is_known ? stat.start_ticks : 0;
}

void link_open(void)
{
    const struct name *job = &session.settings.job;
    char *next = mempcpy(session.hello.text, job->text, job->length);
    *next++ = '\0';
    identity_job_key(next, FRAME_MAX_TEXT_BYTES + 1);
    next += strlen(next) + 1;
    const char *program = program_invocation_short_name ? program_invocation_short_name : "";
    next = mempcpy(next, program, strnlen(program, FRAME_MAX_TEXT_BYTES));

    struct frame_hello *hello = &session.hello.fixed;
    hello->header = (struct frame_header){(uint32_t)(next - (char *)hello), FRAME_HELLO, 0};
    hello->magic = FRAME_MAGIC;
    hello->version = FRAME_VERSION;
    read_start_ticks(hello);
    hello->start_ns = clock_start_ns(hello->start_ticks);
    hello->parent_pid = (uint32_t)getppid();
    hello->rank = identity_rank();
    hello->flags = HELLO_SENDS_REGIONS;
    /* Everything under one `millimon run` is its family. */
    session.is_observed = identity_family(hello->family);
    if (session.is_observed && identity_founds_family())
        memcpy(hello->id, hello->family, FRAME_ID_BYTES);
    session.hello_size = identity_append(hello, hello->start_ticks, next);

    /* The buffers are left untouched, so that they cost no memory until they are needed. */
    memset(&line, 0, offsetof(struct line, replies));
    STORE(line.status, -ENOTCONN);
}

static void disconnect(int error)
{
    descriptor_close(&line.socket);
    STORE(line.status, error);
    log_line(error, "lost the daemon");
}

static int connect_to(const char *path, enum sender_trust trust)
{
    int fd = sender_connect(path, trust, 0);
    int error = fd < 0 ? fd : descriptor_adopt(&line.socket, fd);
    if (error)
        return error;
    /* The daemon leaves a burst for a millisecond at a time, so that needs room. */
    setsockopt(LOAD(line.socket.fd), SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BYTES}, sizeof(int));
    log_line(0, "connected to %s", path);
    return 0;
}

static int connect_to_default(char own[PATHS_SOCKET_BYTES])
{
    int error = paths_user_socket(session.settings.runtime, own);
    error = error ? -ENOENT : connect_to(own, SENDER_TRUST_SELF);
    if (!error || error == -EAGAIN) /* a daemon with a full backlog is still the right one */
        return error;
    int system_error = connect_to(PATHS_SYSTEM_SOCKET, SENDER_TRUST_BY_PATH);
    return system_error == -ENOENT ? error : system_error;
}

static void reconnect(void)
{
    char own[PATHS_SOCKET_BYTES];
    const char *path = session.settings.socket;
    int error = path[0] ? connect_to(path, SENDER_TRUST_BY_PATH) : connect_to_default(own);
    if (error && error != LOAD(line.status))
        log_line(error, "no daemon yet at %s", path[0] ? path : own);
    STORE(line.status, error);
    STORE(line.refusal, 0);
    line.replies = (struct sender_replies){0};
    line.progress =
        (struct progress){.parcel = {(const uint8_t *)&session.hello, session.hello_size, NULL}};
}

static int receive(void)
{
    struct sender_replies *replies = &line.replies;
    int error = 0;
    for (int i = 0; i < READS_PER_STEP && !error; i++)
        error = sender_read(LOAD(line.socket.fd), replies);
    journal_acknowledge(&session.journal, replies->sequence);
    if (replies->token > LOAD(line.stored_token) && replies->token <= line.progress.flush_token)
        STORE(line.stored_token, replies->token);
    if (!replies->refused)
        return error == -EAGAIN ? 0 : error;
    log_line(0, "the daemon refused this process: %s", replies->cause);
    STORE(line.refusal, error);
    line.retry_ns = clock_now_ns() + REFUSAL_RETRY_S * NS_PER_S;
    return error;
}

/* Each of these four fills the parcel and returns true, if it has something to send. */

static bool next_segment(void)
{
    unsigned index = line.progress.segments;
    if (index == LOAD_ACQUIRE(session.arena.count))
        return false;
    line.progress.segments++;
    struct frame_segment frame = {{sizeof frame, FRAME_SEGMENT, 0}, .index = index};
    line.progress.parcel = (struct parcel){memcpy(line.buffer, &frame, sizeof frame), sizeof frame,
                                           &session.arena.segments[index].memfd};
    return true;
}

static bool next_definitions(void)
{
    const struct shared_header *header = session.header;
    uint32_t sent = line.progress.definitions_bytes;
    uint32_t written = LOAD_ACQUIRE(header->definitions_bytes);
    if (written <= sent || written > SHARED_DEFINITIONS_BYTES)
        return false;
    line.progress.definitions_bytes = written;
    line.progress.parcel = (struct parcel){
        (const uint8_t *)header + SHARED_DEFINITIONS_OFFSET + sent, written - sent, NULL};
    return true;
}

static bool next_flush(void)
{
    struct progress *progress = &line.progress;
    if (progress->waiting_token == progress->flush_token || !progress->resumed ||
        progress->position < progress->waiting_position)
        return false;
    progress->flush_token = progress->waiting_token;
    struct frame_flush frame = {{sizeof frame, FRAME_FLUSH, 0}, progress->flush_token};
    progress->parcel =
        (struct parcel){memcpy(line.buffer, &frame, sizeof frame), sizeof frame, NULL};
    return true;
}

static bool next_journal(uint64_t head)
{
    struct progress *progress = &line.progress;
    uint8_t *batch = line.buffer + sizeof(struct frame_resume);
    struct journal_mark tail;
    size_t size =
        journal_read(&session.journal, progress->position, head, batch, LINK_BATCH_BYTES, &tail);
    progress->parcel = (struct parcel){batch, size, NULL};
    if (!progress->resumed || progress->position < tail.position) {
        struct frame_resume frame = {{sizeof frame, FRAME_RESUME, 0}, tail.sequence, tail.events};
        progress->parcel =
            (struct parcel){memcpy(line.buffer, &frame, sizeof frame), sizeof frame + size, NULL};
        progress->resumed = true;
        progress->position = tail.position;
    }
    progress->position += size;
    return progress->parcel.size > 0;
}

static bool next_parcel(void)
{
    struct progress *progress = &line.progress;
    uint64_t token = LOAD_ACQUIRE(line.requested_token);
    /* Read before the definitions are, so that no frame gets ahead of a name that it uses. */
    uint64_t head = journal_head(&session.journal);
    if (progress->waiting_token == progress->flush_token && token > progress->flush_token &&
        token > LOAD(line.stored_token)) {
        progress->waiting_token = token;
        progress->waiting_position = head;
    }
    return next_segment() || next_definitions() || next_flush() || next_journal(head);
}

static int send_parcel(void)
{
    struct parcel *parcel = &line.progress.parcel;
    if (parcel->memfd && !descriptor_valid(parcel->memfd)) { /* the daemon keeps what it has */
        *parcel = (struct parcel){0};
        return 0;
    }
    ssize_t sent = sender_write(LOAD(line.socket.fd), parcel->bytes, parcel->size,
                                parcel->memfd ? LOAD(parcel->memfd->fd) : -1);
    if (sent < 0)
        return (int)sent;
    line.progress.first_segment_sent |= parcel->memfd == &session.arena.segments[0].memfd;
    *parcel = (struct parcel){parcel->bytes + sent, parcel->size - (size_t)sent, NULL};
    return 0;
}

static enum link_state transmit(void)
{
    for (int i = 0; i < SENDS_PER_STEP; i++) {
        if (!line.progress.parcel.size && !next_parcel())
            return LINK_DRAINED;
        int error = send_parcel();
        if (error == -EAGAIN)
            return LINK_FULL;
        if (error == -ETOOMANYREFS || error == -ENOBUFS || error == -ENOMEM)
            return LINK_LATER;
        if (error) {
            int reason = descriptor_valid(&line.socket) ? receive() : 0;
            disconnect(reason ? reason : error);
            return LINK_DOWN;
        }
    }
    return LINK_MORE;
}

enum link_state link_step(enum link_urgency urgency)
{
    if (urgency == LINK_ALWAYS)
        lock_take(&line.lock);
    else if (!lock_try(&line.lock))
        return LINK_LATER;
    if (LOAD(line.socket.fd)) {
        int error = descriptor_valid(&line.socket) ? receive() : -EBADF;
        if (error)
            disconnect(error);
    }
    if (!LOAD(line.socket.fd) && clock_now_ns() >= line.retry_ns)
        reconnect();
    enum link_state state = LOAD(line.socket.fd) ? transmit() : LINK_DOWN;
    bool mapped = line.progress.first_segment_sent && !line.progress.parcel.memfd &&
                  line.progress.segments == LOAD(session.arena.count);
    STORE(line.handed_over, state == LINK_DRAINED || (state != LINK_DOWN && mapped));
    lock_release(&line.lock);
    return state;
}

void link_wait(enum link_state state, int64_t timeout_ns)
{
    if (state == LINK_MORE || timeout_ns <= 0)
        return;
    if (state == LINK_LATER)
        descriptor_wait(0, 0, min_i64(timeout_ns, NS_PER_MS));
    else
        descriptor_wait(LOAD(line.socket.fd), state == LINK_FULL ? POLLIN | POLLOUT : POLLIN,
                        timeout_ns);
}

void link_hand_over(int64_t deadline_ns)
{
    do {
        enum link_state state = link_step(LINK_UNLESS_BUSY);
        bool backlog_full = LOAD(line.status) == -EAGAIN;
        if (state == LINK_DOWN ? !backlog_full : state != LINK_LATER && LOAD(line.handed_over))
            return;
        link_wait(state == LINK_DOWN ? LINK_LATER : state, deadline_ns - clock_now_ns());
    } while (clock_now_ns() < deadline_ns);
}

int link_status(void)
{
    return LOAD(line.status);
}

uint64_t link_request_flush(void)
{
    return atomic_fetch_add(&line.requested_token, 1) + 1;
}

int link_flush_result(uint64_t token)
{
    int refusal = LOAD(line.refusal);
    return LOAD(line.stored_token) >= token ? 0 : refusal ? refusal : -EAGAIN;
}

void link_after_fork(void)
{
    descriptor_close(&line.socket);
}
