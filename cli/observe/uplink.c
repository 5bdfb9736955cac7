#include "cli/observe/uplink.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/clock.h"

/* About eight minutes of 1 ms bins. Pages that are never filled cost nothing. */
enum { BACKLOG_BYTES = 8 << 20 };
#define RETRY_NS (250 * NS_PER_MS)

void uplink_init(struct uplink *uplink, const char *socket)
{
    *uplink = (struct uplink){.fd = -1};
    if (socket && backlog_init(&uplink->backlog, BACKLOG_BYTES) == 0)
        uplink->socket = socket;
}

static void disconnect(struct uplink *uplink)
{
    if (uplink->fd >= 0)
        close(uplink->fd);
    uplink->fd = -1;
    uplink->backlog.sent = uplink->input_size = 0;
    uplink->flush_sent = false;
}

void uplink_close(struct uplink *uplink)
{
    disconnect(uplink);
    backlog_free(&uplink->backlog);
}

void uplink_queue(struct uplink *uplink, enum frame_type type, const void *fixed, size_t fixed_size,
                  const void *rest, size_t rest_size)
{
    if (!uplink->socket)
        return;
    struct frame_header header = {(uint32_t)(fixed_size + rest_size), type, FRAME_NUMBERED};
    bool broken;
    char *frame = backlog_append(&uplink->backlog, header.size, &broken);
    memcpy(frame, fixed, fixed_size);
    memcpy(frame, &header, sizeof header);
    if (rest_size)
        memcpy(frame + fixed_size, rest, rest_size);
    if (broken)
        disconnect(uplink);
}

static bool send_whole(int fd, const void *bytes, size_t size)
{
    return send(fd, bytes, size, MSG_NOSIGNAL) == (ssize_t)size;
}

/* While the daemon is away, another user might listen in its place. Service accounts may. */
static bool is_trusted(int fd, const char *socket_path)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (strncmp(socket_path, "/tmp/millimon-", strlen("/tmp/millimon-")) != 0)
        return true;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == geteuid() || peer.uid == 0);
}

static void reconnect(struct uplink *uplink, int64_t now_ns)
{
    uplink->retry_ns = now_ns + RETRY_NS;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", uplink->socket);
    struct frame_resume resume = {
        {sizeof resume, FRAME_RESUME, 0}, uplink->backlog.first, uplink->backlog.events};
    int fd = uplink->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    /* A new socket has room for both. */
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        is_trusted(fd, uplink->socket) && send_whole(fd, uplink->hello, uplink->hello_size) &&
        send_whole(fd, &resume, sizeof resume))
        uplink->connections++;
    else
        disconnect(uplink);
}

static void take_frame(struct uplink *uplink, const struct frame_header *header)
{
    if (header->type == FRAME_ACK && header->size >= sizeof(struct frame_ack)) {
        struct frame_ack ack;
        memcpy(&ack, uplink->input, sizeof ack);
        backlog_acknowledge(&uplink->backlog, ack.sequence);
        uplink->flushed |= ack.token != 0;
    } else if (header->type == FRAME_ERROR && header->size >= sizeof(struct frame_error)) {
        snprintf(uplink->refusal, sizeof uplink->refusal, "%.*s",
                 (int)(header->size - sizeof(struct frame_error)),
                 uplink->input + sizeof(struct frame_error));
    }
}

static bool take_frames(struct uplink *uplink)
{
    struct frame_header header;
    while (uplink->input_size >= sizeof header) {
        memcpy(&header, uplink->input, sizeof header);
        if (header.size < sizeof header || header.size > sizeof uplink->input)
            return false;
        if (header.size > uplink->input_size)
            break;
        take_frame(uplink, &header);
        uplink->input_size -= header.size;
        memmove(uplink->input, uplink->input + header.size, uplink->input_size);
    }
    return true;
}

/* False once the connection is of no more use. */
static bool receive(struct uplink *uplink)
{
    ssize_t got = recv(uplink->fd, uplink->input + uplink->input_size,
                       sizeof uplink->input - uplink->input_size, 0);
    if (got <= 0)
        return got < 0 && errno == EAGAIN;
    uplink->input_size += (size_t)got;
    return take_frames(uplink);
}

static bool transmit(struct uplink *uplink)
{
    struct backlog *backlog = &uplink->backlog;
    if (backlog->sent == backlog->size)
        return true;
    ssize_t put = send(uplink->fd, backlog->bytes + backlog->sent, backlog->size - backlog->sent,
                       MSG_NOSIGNAL);
    if (put < 0)
        return errno == EAGAIN;
    backlog->sent += (size_t)put;
    return true;
}

void uplink_pump(struct uplink *uplink, int64_t now_ns)
{
    if (uplink->socket && uplink->fd < 0 && now_ns >= uplink->retry_ns)
        reconnect(uplink, now_ns);
    if (uplink->fd < 0)
        return;
    bool usable = transmit(uplink);
    /* Acknowledgements are not urgent, so they get no wake-up or system call of their own. */
    if (!usable || now_ns >= uplink->read_ns) {
        usable = receive(uplink) && usable;
        uplink->read_ns = now_ns + NS_PER_S;
    }
    if (!usable)
        disconnect(uplink);
}

bool uplink_flush(struct uplink *uplink, int64_t deadline_ns)
{
    static const struct frame_flush flush = {{sizeof flush, FRAME_FLUSH, 0}, 1};
    for (int64_t now_ns; uplink->socket && (now_ns = clock_now_ns()) < deadline_ns;) {
        uplink->read_ns = 0;
        uplink_pump(uplink, now_ns);
        if (uplink->flushed || (uplink->fd < 0 && uplink->refusal[0]))
            break;
        if (uplink->fd >= 0 && !uplink->flush_sent && uplink->backlog.sent == uplink->backlog.size)
            uplink->flush_sent = send_whole(uplink->fd, &flush, sizeof flush);
        struct pollfd wait = {uplink->fd, uplink->flush_sent ? POLLIN : POLLIN | POLLOUT, 0};
        poll(&wait, 1, 50);
    }
    return uplink->flushed;
}
