#include "cli/observe/uplink.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"

/* About eight minutes of 1 ms bins. Pages that are never filled cost nothing. */
enum { BACKLOG_BYTES = 8 << 20 };
enum { READS_PER_PUMP = 4 };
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
    uplink->backlog.sent = 0;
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
    return sender_write(fd, bytes, size, -1) == (ssize_t)size;
}

static void reconnect(struct uplink *uplink, int64_t now_ns)
{
    uplink->retry_ns = now_ns + RETRY_NS;
    uplink->replies = (struct sender_replies){0};
    struct frame_resume resume = {
        {sizeof resume, FRAME_RESUME, 0}, uplink->backlog.first, uplink->backlog.events};
    int fd = uplink->fd = sender_connect(uplink->socket, SENDER_TRUST_BY_PATH, 0);
    /* A new socket has room for both. */
    if (fd >= 0 && send_whole(fd, uplink->hello, uplink->hello_size) &&
        send_whole(fd, &resume, sizeof resume))
        uplink->connections++;
    else
        disconnect(uplink);
}

/* False once the connection is of no more use. */
static bool receive(struct uplink *uplink)
{
    int error = 0;
    for (int i = 0; i < READS_PER_PUMP && !error; i++)
        error = sender_read(uplink->fd, &uplink->replies);
    backlog_acknowledge(&uplink->backlog, uplink->replies.sequence);
    uplink->flushed |= uplink->replies.token != 0;
    if (uplink->replies.refused)
        memcpy(uplink->refusal, uplink->replies.cause, sizeof uplink->refusal);
    return !error || error == -EAGAIN;
}

static bool transmit(struct uplink *uplink)
{
    struct backlog *backlog = &uplink->backlog;
    if (backlog->sent == backlog->size)
        return true;
    ssize_t put =
        sender_write(uplink->fd, backlog->bytes + backlog->sent, backlog->size - backlog->sent, -1);
    if (put < 0)
        return put == -EAGAIN;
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
