/* One client socket: bytes and descriptors in, acknowledgements and errors out. */
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>
#include <utlist.h>

#include "common/alloc.h"
#include "daemon/ingest/socket/internal.h"
#include "daemon/log.h"

enum {
    READ_BYTES = 2 * FRAME_MAX_BYTES,
    MUCH_BYTES = 16384,
    READS_PER_TURN = 4, /* then other clients get theirs */
    /* More than a socket holds: a live writer cannot keep a drain going for ever. */
    READS_PER_DRAIN = 256,
};

static void send_error(int fd, int code, const char *cause)
{
    struct frame_error frame = {
        {(uint32_t)(sizeof frame + strlen(cause)), FRAME_ERROR, 0}, code, 0};
    struct iovec parts[] = {{&frame, sizeof frame}, {(void *)cause, strlen(cause)}};
    sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL);
    /* Closing with input unread would give the client a reset ahead of the message. */
    char unread[4096];
    shutdown(fd, SHUT_RD);
    while (recv(fd, unread, sizeof unread, 0) > 0)
        continue;
}

void connections_bury(struct ingest *ingest)
{
    while (ingest->closed) {
        struct connection *connection = ingest->closed;
        ingest->closed = connection->next;
        bytes_free(&connection->partial);
        free(connection);
    }
}

void connection_close(struct connection *connection)
{
    struct ingest *ingest = connection->ingest;
    if (connection->fd < 0)
        return;
    arrivals_forget(connection);
    ingest_stop_awaiting(connection);
    close(connection->fd);
    connection->fd = -1;
    while (connection->fd_count > 0)
        close(connection->fds[--connection->fd_count]);
    DL_DELETE(ingest->connections, connection);
    LL_PREPEND(ingest->closed, connection);
    ingest->connection_count--;
    connection->user->connections--;
    if (connection->client)
        client_detach(connection->client);
    if (connection->upload)
        upload_detach(connection->upload);
}

void connection_refuse(struct connection *connection, int code, const char *cause)
{
    log_line(LOG_WARNING, "refused pid %u of %s: %s", connection->decoder.peer_pid,
             connection->user->name, cause);
    send_error(connection->fd, code, cause);
    connection_close(connection);
}

void connection_acknowledge(struct connection *connection)
{
    struct position stored = connection->stored;
    if (stored.sequence == connection->acknowledged.sequence &&
        stored.token == connection->acknowledged.token)
        return;
    /* If the socket is full, a later acknowledgement covers this one. */
    struct frame_ack frame = {{sizeof frame, FRAME_ACK, 0}, stored.sequence, stored.token};
    if (send(connection->fd, &frame, sizeof frame, MSG_NOSIGNAL) == sizeof frame)
        connection->acknowledged = stored;
}

static void take_segment(struct connection *connection)
{
    const char *problem = "a SEGMENT frame must travel with its memfd";
    if (connection->fd_count > 0) {
        int fd = connection->fds[0];
        memmove(connection->fds, connection->fds + 1, --connection->fd_count * sizeof fd);
        problem = mapping_add(&connection->client->boards.mapping, connection->decoder.segment, fd);
        close(fd);
    }
    if (problem) {
        connection->ingest->model->counters.segments_refused++;
        connection_refuse(connection, EPROTO, problem);
    }
}

static void flush(struct connection *connection)
{
    struct stream *stream = connection->decoder.stream;
    if (stream) {
        client_flush(stream->reader);
        model_urge(stream->process->job);
    }
    if (connection->fd >= 0) /* reading its boards may have refused it */
        ingest_await_commit(connection);
}

static void decode(struct connection *connection, struct reader *in)
{
    struct decoder *decoder = &connection->decoder;
    while (connection->fd >= 0) {
        int status = decode_frames(decoder, in, ingest_now_ms(connection->ingest));
        if (status == DECODED_ALL)
            return;
        if (status == DECODED_HELLO)
            client_attach(connection);
        else if (status == DECODED_SEGMENT)
            take_segment(connection);
        else if (status == DECODED_PART)
            upload_take_part(connection);
        else if (status == DECODED_FLUSH)
            flush(connection);
        else if (status == DECODED_EXIT && decoder->ended)
            observed_process_ended(connection->ingest, decoder->ended, &decoder->ending);
        else if (status == DECODED_EXIT)
            client_end(connection->client, &decoder->ending);
        else
            connection_refuse(connection, -status, decoder->error);
    }
}

/* False if some did not fit: the client sent too many, or the daemon has no descriptors left. */
static bool keep_descriptors(struct connection *connection, struct msghdr *message)
{
    bool all = !((unsigned)message->msg_flags & MSG_CTRUNC);
    for (struct cmsghdr *part = CMSG_FIRSTHDR(message); part; part = CMSG_NXTHDR(message, part)) {
        size_t count =
            part->cmsg_type == SCM_RIGHTS ? (part->cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
        for (size_t i = 0; i < count; i++) {
            int fd = -1;
            memcpy(&fd, CMSG_DATA(part) + i * sizeof fd, sizeof fd);
            if (connection->fd_count < CONNECTION_MAX_FDS)
                connection->fds[connection->fd_count++] = fd;
            else
                all = (close(fd), false);
        }
    }
    return all;
}

enum outcome { READ_NOTHING, READ_LITTLE, READ_MUCH };

/* After a reset or a descriptor more is sure to follow, so those count as much. */
static enum outcome read_once(struct connection *connection)
{
    uint8_t buffer[READ_BYTES];
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    size_t held = connection->partial.size;
    struct iovec room = {buffer + held, sizeof buffer - held};
    struct msghdr message = {.msg_iov = &room,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t size = recvmsg(connection->fd, &message, MSG_CMSG_CLOEXEC);
    /* A peer that closed with replies unread gives one reset, and then the rest of its data. */
    if (size < 0 && (errno == EAGAIN || errno == ECONNRESET))
        return errno == EAGAIN ? READ_NOTHING : READ_MUCH;
    struct counters *counters = &connection->ingest->model->counters;
    if (size <= 0 || !keep_descriptors(connection, &message)) {
        counters->frames_cut += size <= 0 && held > 0;
        counters->connections_refused += size > 0;
        connection_close(connection);
        return READ_NOTHING;
    }
    if (held > 0)
        memcpy(buffer, connection->partial.data, held);
    bytes_free(&connection->partial);
    struct reader in = reader_of(buffer, held + (size_t)size);
    decode(connection, &in);
    if (connection->fd >= 0)
        bytes_append(&connection->partial, in.at, (size_t)(in.end - in.at));
    /* Every frame that has arrived is used up, so a descriptor can only belong to the next one. */
    while (connection->fd_count > (connection->partial.size > 0))
        close(connection->fds[--connection->fd_count]);
    if (connection->fd < 0)
        return READ_NOTHING;
    return size >= MUCH_BYTES || message.msg_controllen > 0 ? READ_MUCH : READ_LITTLE;
}

/* Goes on while reads give at least `enough`; returns how many did. */
static int read_some(struct connection *connection, int most, enum outcome enough)
{
    if (connection->fd < 0 || connection->reading || !connection->user->name)
        return 0;
    connection->reading = true;
    int reads = 0;
    while (reads < most && read_once(connection) >= enough)
        reads++;
    connection->reading = false;
    return reads;
}

void connection_drain(struct connection *connection)
{
    read_some(connection, READS_PER_DRAIN, READ_LITTLE);
}

enum flow connection_serve(struct connection *connection)
{
    /* One that was served before it may have closed it, and since had its stream folded away. */
    if (connection->fd < 0)
        return FLOW_TRICKLE;
    bool is_new = !connection->decoder.greeted;
    int reads = read_some(connection, READS_PER_TURN, is_new ? READ_LITTLE : READ_MUCH);
    if (connection->fd >= 0)
        connection_acknowledge(connection);
    struct stream *stream = connection->decoder.stream;
    if (stream && stream->is_observer)
        ingest_bins_arrived(connection->ingest);
    /* A short program can be dead before it is heard, and its boards must not be read as live. */
    if (stream && stream->reader && (is_new || connection->fd < 0))
        client_survives(stream->reader, true);
    if (reads == 0)
        return FLOW_TRICKLE;
    return is_new || reads == READS_PER_TURN ? FLOW_WAITING : FLOW_BURST;
}

void connection_start_reading(struct connection *connection)
{
    connection->decoder.user = connection->user->name;
    if (arrivals_watch(connection) != 0) {
        connection->ingest->model->counters.connections_refused++;
        connection_refuse(connection, EUSERS, "the kernel cannot watch another connection");
    }
}

void connection_open(struct ingest *ingest, int fd)
{
    struct ucred peer = {.uid = (uid_t)-1};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    struct model *model = ingest->model;
    struct user *user = user_get(ingest, peer.uid);
    if (ingest->connection_count >= model->limits.processes ||
        user->connections >= model->limits.processes_per_user) {
        model->counters.connections_refused++;
        send_error(fd, EUSERS,
                   "too many connections; see --max-processes and --max-processes-per-user");
        close(fd);
        return;
    }
    struct connection *connection = alloc_zeroed(1, sizeof *connection);
    connection->ingest = ingest;
    connection->user = user;
    connection->fd = fd;

    connection->decoder =
        (struct decoder){.model = model, .uid = peer.uid, .peer_pid = (uint32_t)peer.pid};
    DL_APPEND(ingest->connections, connection);
    ingest->connection_count++;
    user->connections++;
    if (user->name)
        connection_start_reading(connection);
}
