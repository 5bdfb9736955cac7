#include "cli/observe/uplink.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/clock.h"

/* About eight minutes of 1 ms bins. Pages that are never filled cost nothing. */
enum { BACKLOG_BYTES = 8 << 20 };
enum { READS_PER_PUMP = 4 };
#define RETRY_NS (250 * NS_PER_MS)
#define FLUSH_NS (3 * NS_PER_S)
/* Enough for a daemon that is just restarting. */
#define FLUSH_UNCONNECTED_NS (600 * NS_PER_MS)

void uplink_init(struct uplink *uplink, const char *socket)
{
    *uplink = (struct uplink){.socket = socket, .fd = -1, .backlog.capacity = BACKLOG_BYTES};
    uplink->backlog.bytes = alloc_resize(NULL, BACKLOG_BYTES, 1);
}

static void disconnect(struct uplink *uplink)
{
    if (uplink->fd >= 0)
        close(uplink->fd);
    uplink->fd = -1;
    uplink->backlog.sent = 0;
    uplink->flush_sent = false;
}

void uplink_connect_anew(struct uplink *uplink)
{
    disconnect(uplink);
    uplink->retry_ns = 0;
}

void uplink_queue(struct uplink *uplink, enum frame_type type, const void *fixed, size_t fixed_size,
                  const void *rest, size_t rest_size)
{
    bool has_track = type == FRAME_EVENT || type == FRAME_EVENT_END; /* a script has only one */
    struct frame_header header = {(uint32_t)(fixed_size + rest_size), type,
                                  FRAME_NUMBERED + has_track * FRAME_ONE_TRACK};
    bool broken;
    char *frame = backlog_append(&uplink->backlog, header.size, &broken);
    memcpy(frame, fixed, fixed_size);
    memcpy(frame, &header, sizeof header);
    if (rest_size)
        memcpy(frame + fixed_size, rest, rest_size);
    if (broken)
        disconnect(uplink);
}

static void send_notice(struct uplink *uplink, const struct uplink_notice *notice)
{
    char text[FRAME_MAX_TEXT_BYTES];
    int size = snprintf(text, sizeof text, "%s%c%s", notice->topic, '\0', notice->message);
    struct frame_notice frame = {0};
    uplink_queue(uplink, FRAME_NOTICE, &frame, sizeof frame, text, (size_t)size);
}

void uplink_notify(struct uplink *uplink, const char *topic, const char *format, ...)
{
    struct uplink_notice notice = {.topic = topic};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(notice.message, sizeof notice.message, format, arguments);
    va_end(arguments);
    size_t i = 0;
    while (i < uplink->notice_count && strcmp(uplink->notices[i].topic, topic) != 0)
        i++;
    if (i == uplink->notice_count)
        uplink->notices = alloc_grow(uplink->notices, uplink->notice_count++, sizeof notice);
    else if (strcmp(notice.message, uplink->notices[i].message) == 0)
        return;
    uplink->notices[i] = notice;
    send_notice(uplink, &notice);
}

void uplink_repeat_notices(struct uplink *uplink)
{
    for (size_t i = 0; i < uplink->notice_count; i++)
        send_notice(uplink, &uplink->notices[i]);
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
    if (uplink->replies.refused) {
        memcpy(uplink->refusal, uplink->replies.cause, sizeof uplink->refusal);
        uplink->backlog.sent = uplink->backlog.size; /* its ACK may cover what was not resent */
    }
    backlog_acknowledge(&uplink->backlog, uplink->replies.sequence);
    uplink->flushed |= uplink->replies.token != 0;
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
    if (uplink->fd < 0 && now_ns >= uplink->retry_ns)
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

bool uplink_finish(struct uplink *uplink, bool can_restart)
{
    static const struct frame_flush flush = {{sizeof flush, FRAME_FLUSH, 0}, 1};
    uplink->retry_ns = 0;
    uplink_pump(uplink, clock_now_ns());
    int64_t deadline_ns = clock_now_ns() + (uplink->fd >= 0 ? FLUSH_NS : FLUSH_UNCONNECTED_NS);
    while (uplink->connections) {
        int64_t now_ns = clock_now_ns();
        uplink->read_ns = 0;
        uplink_pump(uplink, now_ns);
        /* A daemon that stops acknowledges what it has, and may never read the FLUSH. The next one
         * would take this stream for a new job. */
        uplink->flushed |= uplink->backlog.size == 0;
        if (uplink->flushed || now_ns >= deadline_ns ||
            (uplink->fd < 0 && (uplink->refusal[0] || can_restart)))
            break;
        if (uplink->fd >= 0 && !uplink->flush_sent && uplink->backlog.sent == uplink->backlog.size)
            uplink->flush_sent = send_whole(uplink->fd, &flush, sizeof flush);
        struct pollfd wait = {uplink->fd, uplink->flush_sent ? POLLIN : POLLIN | POLLOUT, 0};
        poll(&wait, 1, 50);
    }
    disconnect(uplink);
    return uplink->flushed;
}
