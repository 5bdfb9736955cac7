#include "daemon/ingest/socket/connection.h"

#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>
#include <utlist.h>

#include "common/alloc.h"
#include "common/text.h"
#include "daemon/log.h"
#include "daemon/timeline.h"

enum {
    READ_BYTES = 2 * FRAME_MAX_BYTES,
    MUCH_BYTES = 16384,
    READS_PER_TURN = 4, /* then other clients get theirs */
    /* More than a socket holds: a live writer cannot keep a drain going for ever. */
    READS_PER_DRAIN = 256,
    /* Of the pool's four threads, so that a directory server that hangs leaves one to the store. */
    MAX_LOOKUPS = 3,
    /* So many past the limits are kept until their HELLO, which tells whose job will lack them. */
    MAX_EXCESS = 256,
    EXCESS_PATIENCE_MS = 1000,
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

void connections_bury(struct connections *set)
{
    while (set->closed) {
        struct connection *connection = set->closed;
        set->closed = connection->next;
        bytes_free(&connection->partial);
        free(connection);
    }
}

static void stop_awaiting(struct connection *connection)
{
    if (connection->prev_flushing)
        DL_DELETE2(connection->set->flushing, connection, prev_flushing, next_flushing);
    connection->prev_flushing = NULL;
}

static void count_connection(struct connection *connection, int change)
{
    if (connection->decoder.is_excess) {
        connection->set->excess_count += (size_t)change;
    } else {
        connection->set->count += (size_t)change;
        connection->user->connections += (size_t)change;
    }
}

void connection_close(struct connection *connection)
{
    struct connections *set = connection->set;
    if (connection->fd < 0)
        return;
    epoll_ctl(set->epoll_fd, EPOLL_CTL_DEL, connection->fd, NULL);
    stop_awaiting(connection);
    close(connection->fd);
    connection->fd = -1;
    while (connection->fd_count > 0)
        close(connection->fds[--connection->fd_count]);
    DL_DELETE(set->open, connection);
    LL_PREPEND(set->closed, connection);
    count_connection(connection, -1);
    set->on_close(connection);
}

void connection_refuse(struct connection *connection, int code, const char *cause)
{
    if (!connection->decoder.is_excess) /* those come back several times a second */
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

static void decode(struct connection *connection, struct reader *in)
{
    struct connections *set = connection->set;
    struct decoder *decoder = &connection->decoder;
    while (connection->fd >= 0) {
        int status = decode_frames(decoder, in, timeline_now_ms(set->model));
        if (status == DECODED_ALL)
            return;
        if (status > 0) {
            set->on_frame(set->context, connection, (enum decoded)status);
            continue;
        }
        if (!decoder->greeted && decoder->sequence) { /* an earlier daemon owed it this */
            connection->stored.sequence = decoder->sequence;
            connection_acknowledge(connection);
        }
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
    struct model *model = connection->set->model;
    if (size <= 0 || !keep_descriptors(connection, &message)) {
        if (connection->has_journal)
            model_lose(model, NULL, LOSS_frames_cut, size <= 0 && held > 0);
        else
            decoder_lose(&connection->decoder, LOSS_frames_cut, size <= 0 && held > 0);
        /* The client sends it all again, and a segment that never comes is missed then. */
        model_lose(model, NULL, LOSS_connections_refused, size > 0);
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
    while (reads < most && read_once(connection) >= enough) {
        reads++;
        if (connection->decoder.stream)
            job_give_way(connection->decoder.stream->process->job);
    }
    connection->reading = false;
    return reads;
}

void connection_drain(struct connection *connection)
{
    read_some(connection, READS_PER_DRAIN, READ_LITTLE);
}

enum flow connection_serve(struct connection *connection)
{
    bool is_new = !connection->decoder.greeted;
    int reads = read_some(connection, READS_PER_TURN, is_new ? READ_LITTLE : READ_MUCH);
    if (connection->fd >= 0)
        connection_acknowledge(connection);
    if (reads == 0)
        return FLOW_TRICKLE;
    return is_new || reads == READS_PER_TURN ? FLOW_WAITING : FLOW_BURST;
}

static void start_reading(struct connection *connection)
{
    connection->decoder.user = connection->user->name;
    struct epoll_event event = {EPOLLIN, {.ptr = connection}};
    if (epoll_ctl(connection->set->epoll_fd, EPOLL_CTL_ADD, connection->fd, &event) != 0) {
        model_lose(connection->set->model, NULL, LOSS_connections_refused, 1);
        connection_refuse(connection, EUSERS, "the kernel cannot watch another connection");
    }
}

static void look_up(uv_work_t *lookup)
{
    struct user *user = (struct user *)lookup;
    char buffer[16384];
    struct passwd entry, *found = NULL;
    if (getpwuid_r(user->uid, &entry, buffer, sizeof buffer, &found) != 0 || !found)
        snprintf(buffer, sizeof buffer, "%u", user->uid);
    const char *name = found ? found->pw_name : buffer;
    user->found = text_clean(name, strlen(name));
}

static void start_lookups(struct connections *set);

static void on_looked_up(uv_work_t *lookup, int status)
{
    (void)status;
    struct connections *set = lookup->data;
    struct user *user = (struct user *)lookup;
    user->name = user->found;
    set->lookups--;
    struct connection *connection, *next;
    DL_FOREACH_SAFE (set->open, connection, next)
        if (connection->user == user)
            start_reading(connection);
    start_lookups(set);
}

static void start_lookups(struct connections *set)
{
    for (struct user *user = set->users; user; user = user->hh.next) {
        if (!user->lookup.data && set->lookups < MAX_LOOKUPS) {
            user->lookup.data = set;
            set->lookups++;
            uv_queue_work(set->loop, &user->lookup, look_up, on_looked_up);
        }
    }
}

struct user *connections_user(struct connections *set, uint32_t uid)
{
    struct user *user = NULL;
    HASH_FIND(hh, set->users, &uid, sizeof uid, user);
    if (!user) {
        user = alloc_zeroed(1, sizeof *user);
        user->uid = uid;
        HASH_ADD(hh, set->users, uid, sizeof uid, user);
        start_lookups(set);
    }
    return user;
}

void connections_add(struct connections *set, int fd)
{
    struct ucred peer = {.uid = (uid_t)-1};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    struct model *model = set->model;
    struct user *user = connections_user(set, peer.uid);
    bool is_excess = set->count >= model->limits.processes ||
                     user->connections >= model->limits.processes_per_user;
    model_lose(model, NULL, LOSS_connections_refused, is_excess);
    if (is_excess && set->excess_count >= MAX_EXCESS) {
        send_error(fd, EUSERS, TOO_MANY_CONNECTIONS);
        close(fd);
        return;
    }
    struct connection *connection = alloc_zeroed(1, sizeof *connection);
    connection->set = set;
    connection->user = user;
    connection->fd = fd;
    connection->decoder = (struct decoder){
        .model = model, .uid = peer.uid, .peer_pid = (uint32_t)peer.pid, .is_excess = is_excess};
    connection->accepted_ms = uv_now(set->loop);
    DL_APPEND(set->open, connection);
    count_connection(connection, 1);
    if (user->name)
        start_reading(connection);
}

void connections_expire(struct connections *set)
{
    for (struct connection *each = set->open, *next; each && set->excess_count > 0; each = next) {
        next = each->next;
        if (!each->decoder.is_excess || uv_now(set->loop) - each->accepted_ms < EXCESS_PATIENCE_MS)
            continue;
        connection_drain(each);
        if (each->fd >= 0)
            connection_refuse(each, EUSERS, TOO_MANY_CONNECTIONS);
    }
}

void connection_await_commit(struct connection *connection)
{
    if (!connection->prev_flushing)
        DL_APPEND2(connection->set->flushing, connection, prev_flushing, next_flushing);
    connection->flush_is_taken = false;
}

/* The visit may take its own connection off the list of those that are flushing. */
static void visit_committing(struct connections *set, void (*visit)(struct connection *connection))
{
    bool all = set->commit_is_full;
    for (struct connection *next = all ? set->open : set->flushing; next;) {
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

/* A commit for one flush costs the others nothing. They hear of the next full one. */
void connections_commit_began(struct connections *set, bool is_full)
{
    set->commit_is_full = is_full;
    visit_committing(set, note_committing);
}

/* A thousand sends in a row would hold up replies. Where nobody waits, the news goes out when the
 * client is next heard, or failing that after the next full commit. */
static void note_stored(struct connection *connection)
{
    bool is_due = connection->stored.sequence != connection->acknowledged.sequence ||
                  connection->committing.token != connection->acknowledged.token;
    connection->stored = connection->committing;
    if (is_due) {
        pace_give_way(connection->set->model->pace);
        connection_acknowledge(connection);
    }
    if (connection->flush_is_taken)
        stop_awaiting(connection);
}

struct connection **connections_list(const struct connections *set)
{
    struct connection **list =
        alloc_zeroed(set->count + set->excess_count + 1, sizeof(struct connection *));
    size_t count = 0;
    for (struct connection *connection = set->open; connection; connection = connection->next)
        list[count++] = connection;
    return list;
}

void connections_acknowledge(struct connections *set)
{
    for (struct connection *connection = set->open; connection; connection = connection->next)
        connection_acknowledge(connection);
}

void connections_commit_ended(struct connections *set)
{
    visit_committing(set, note_stored);
}
