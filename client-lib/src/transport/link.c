#include "client-lib/src/transport/link.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "client-lib/src/host/log.h"

enum { READS_PER_STEP = 64, SENDS_PER_STEP = 32, REFUSAL_RETRY_S = 10, SOCKET_BYTES = 1 << 20 };

void link_init(struct link *link, const struct settings *settings, const struct hello *hello,
               const struct arena *arena, struct journal *journal)
{
    /* The buffers are left untouched, so that they cost no memory until they are needed. */
    memset(link, 0, offsetof(struct link, replies));
    pthread_mutex_init(&link->lock, NULL);
    link->settings = settings;
    link->outbox.hello = hello;
    link->outbox.arena = arena;
    link->outbox.journal = journal;
    STORE(link->status, -ENOTCONN);
}

static void disconnect(struct link *link, int error)
{
    descriptor_close(&link->socket);
    STORE(link->status, error);
    log_line(error, "lost the daemon");
}

static bool peer_is_this_user(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

static int connect_to(struct link *link, const char *path, bool must_be_own)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, path, strnlen(path, sizeof address.sun_path - 1));
    int error = descriptor_adopt(&link->socket,
                                 socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (error)
        return error;
    int fd = LOAD(link->socket.fd);
    /* The daemon leaves a burst for a millisecond at a time, so that needs room. */
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BYTES}, sizeof(int));
    if (connect(fd, (const struct sockaddr *)&address, sizeof address) < 0)
        error = -errno;
    else if (must_be_own && !peer_is_this_user(fd))
        error = -EPERM; /* anyone can make a folder in /tmp */
    if (error)
        descriptor_close(&link->socket);
    else
        log_line(0, "connected to %s", path);
    return error;
}

static int connect_to_default(struct link *link)
{
    const char *own = link->settings->user_socket;
    int error = own[0] ? connect_to(link, own, true) : -ENOENT;
    if (!error || error == -EAGAIN) /* a daemon with a full backlog is still the right one */
        return error;
    int system_error = connect_to(link, PATHS_SYSTEM_SOCKET, false);
    return system_error == -ENOENT ? error : system_error;
}

static void reconnect(struct link *link)
{
    const char *path = link->settings->socket;
    int error = path[0] ? connect_to(link, path, false) : connect_to_default(link);
    if (error && error != LOAD(link->status))
        log_line(error, "no daemon yet at %s", path[0] ? path : link->settings->user_socket);
    STORE(link->status, error);
    STORE(link->refusal, 0);
    link->parcel = (struct parcel){0};
    link->received = 0;
    link->first_segment_sent = false;
    outbox_rewind(&link->outbox);
}

static int take_refusal(struct link *link, size_t size, int64_t now_ns)
{
    struct frame_error frame;
    memcpy(&frame, link->replies, sizeof frame);
    int error = frame.code > 0 && frame.code < 4096 ? -frame.code : -EPROTO;
    log_line(0, "the daemon refused this process: %.*s", (int)(size - sizeof frame),
             (const char *)link->replies + sizeof frame);
    STORE(link->refusal, error);
    link->retry_ns = now_ns + REFUSAL_RETRY_S * NS_PER_S;
    return error;
}

static void take_acknowledgement(struct link *link)
{
    struct frame_ack frame;
    memcpy(&frame, link->replies, sizeof frame);
    journal_acknowledge(link->outbox.journal, frame.sequence);
    if (frame.token > LOAD(link->stored_token) && frame.token <= link->outbox.progress.flush_token)
        STORE(link->stored_token, frame.token);
}

static int take_replies(struct link *link, int64_t now_ns)
{
    struct frame_header header;
    while (link->received >= sizeof header) {
        memcpy(&header, link->replies, sizeof header);
        size_t size = header.size < sizeof link->replies ? header.size : sizeof link->replies;
        if (size < sizeof header)
            return -EPROTO;
        if (size > link->received)
            break;
        if (header.type == FRAME_ERROR && size >= sizeof(struct frame_error))
            return take_refusal(link, size, now_ns);
        if (size < header.size)
            return -EMSGSIZE;
        if (header.type == FRAME_ACK && size >= sizeof(struct frame_ack))
            take_acknowledgement(link);
        link->received -= size;
        memmove(link->replies, link->replies + size, link->received);
    }
    return 0;
}

static int receive(struct link *link, int64_t now_ns)
{
    int error = 0;
    for (int i = 0; i < READS_PER_STEP && !error; i++) {
        ssize_t size = recv(LOAD(link->socket.fd), link->replies + link->received,
                            sizeof link->replies - link->received, MSG_DONTWAIT);
        if (size == 0)
            return -ECONNRESET;
        if (size > 0) {
            link->received += (size_t)size;
            error = take_replies(link, now_ns);
        } else if (errno != ECONNRESET) { /* after a reset, the daemon's last words still follow */
            return errno == EAGAIN || errno == EINTR ? 0 : -errno;
        }
    }
    return error;
}

static int send_parcel(struct link *link)
{
    struct parcel *parcel = &link->parcel;
    struct iovec bytes = {(void *)parcel->bytes, parcel->size};
    struct msghdr message = {.msg_iov = &bytes, .msg_iovlen = 1};
    alignas(struct cmsghdr) uint8_t control[CMSG_SPACE(sizeof(int))] = {0};
    if (parcel->memfd) {
        if (!descriptor_valid(parcel->memfd)) { /* the daemon keeps any mapping that it has */
            *parcel = (struct parcel){0};
            return 0;
        }
        int fd = LOAD(parcel->memfd->fd);
        message.msg_control = control;
        message.msg_controllen = sizeof control;
        struct cmsghdr *rights = (struct cmsghdr *)control;
        rights->cmsg_len = CMSG_LEN(sizeof fd);
        rights->cmsg_level = SOL_SOCKET;
        rights->cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(rights), &fd, sizeof fd);
    }
    ssize_t sent = sendmsg(LOAD(link->socket.fd), &message, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0)
        return -errno;
    if (parcel->memfd == &link->outbox.arena->segments[0].memfd)
        link->first_segment_sent = true;
    *parcel = (struct parcel){parcel->bytes + sent, parcel->size - (size_t)sent, NULL};
    return 0;
}

/* The newest flush that is not complete, or 0. */
static uint64_t open_token(const struct link *link)
{
    uint64_t token = LOAD_ACQUIRE(link->requested_token);
    return token > LOAD(link->stored_token) ? token : 0;
}

static enum link_state transmit(struct link *link, int64_t now_ns)
{
    for (int i = 0; i < SENDS_PER_STEP; i++) {
        if (!link->parcel.size && !outbox_next(&link->outbox, open_token(link), &link->parcel))
            return LINK_DRAINED;
        int error = send_parcel(link);
        if (error == -EAGAIN)
            return LINK_FULL;
        if (error == -ETOOMANYREFS || error == -ENOBUFS || error == -ENOMEM || error == -EINTR)
            return LINK_LATER;
        if (error) {
            int reason = descriptor_valid(&link->socket) ? receive(link, now_ns) : 0;
            disconnect(link, reason ? reason : error);
            return LINK_DOWN;
        }
    }
    return LINK_MORE;
}

enum link_state link_step(struct link *link, int64_t now_ns)
{
    if (pthread_mutex_trylock(&link->lock) != 0)
        return LINK_LATER;
    if (LOAD(link->socket.fd)) {
        int error = descriptor_valid(&link->socket) ? receive(link, now_ns) : -EBADF;
        if (error)
            disconnect(link, error);
    }
    if (!LOAD(link->socket.fd) && now_ns >= link->retry_ns)
        reconnect(link);
    enum link_state state = LOAD(link->socket.fd) ? transmit(link, now_ns) : LINK_DOWN;
    bool mapped = link->first_segment_sent && !link->parcel.memfd &&
                  link->outbox.progress.segments == LOAD(link->outbox.arena->count);
    STORE(link->handed_over, state == LINK_DRAINED || (state != LINK_DOWN && mapped));
    pthread_mutex_unlock(&link->lock);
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
