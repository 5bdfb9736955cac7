#include "proto/sender/sender.h"

#include <errno.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "proto/sender/paths.h"

static bool is_trusted(int fd, const char *path, enum sender_trust trust)
{
    if (trust == SENDER_TRUST_BY_PATH && !paths_is_in_tmp(path))
        return true;
    struct ucred peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           (peer.uid == geteuid() || (peer.uid == 0 && trust == SENDER_TRUST_BY_PATH));
}

int sender_connect(const char *path, enum sender_trust trust, int patience_s)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, path, strnlen(path, sizeof address.sun_path - 1));
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | (patience_s ? 0 : SOCK_NONBLOCK), 0);
    if (fd < 0)
        return -errno;
    struct timeval patience = {.tv_sec = patience_s};
    if (patience_s) {
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    }
    int error = connect(fd, (const struct sockaddr *)&address, sizeof address) < 0 ? -errno : 0;
    if (!error && is_trusted(fd, path, trust))
        return fd;
    close(fd);
    return error ? error : -EPERM;
}

ssize_t sender_write(int fd, const void *bytes, size_t size, int passed_fd)
{
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, size}, .msg_iovlen = 1};
    alignas(struct cmsghdr) uint8_t control[CMSG_SPACE(sizeof passed_fd)] = {0};
    if (passed_fd >= 0) {
        message.msg_control = control;
        message.msg_controllen = sizeof control;
        struct cmsghdr *rights = (struct cmsghdr *)control;
        rights->cmsg_len = CMSG_LEN(sizeof passed_fd);
        rights->cmsg_level = SOL_SOCKET;
        rights->cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(rights), &passed_fd, sizeof passed_fd);
    }
    ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(fd, &message, MSG_NOSIGNAL));
    return sent < 0 ? -errno : sent;
}

static int take_refusal(struct sender_replies *replies, size_t size)
{
    struct frame_error frame;
    memcpy(&frame, replies->bytes, sizeof frame);
    (void)snprintf(replies->cause, sizeof replies->cause, "%.*s", (int)(size - sizeof frame),
                   replies->bytes + sizeof frame);
    replies->refused = true;
    return frame.code > 0 && frame.code < 4096 && frame.code != EAGAIN ? -frame.code : -EPROTO;
}

static void take_acknowledgement(struct sender_replies *replies)
{
    struct frame_ack frame;
    memcpy(&frame, replies->bytes, sizeof frame);
    replies->acknowledged = true;
    replies->sequence = frame.sequence > replies->sequence ? frame.sequence : replies->sequence;
    replies->token = frame.token > replies->token ? frame.token : replies->token;
}

static int take_frames(struct sender_replies *replies)
{
    struct frame_header header;
    while (replies->held >= sizeof header) {
        memcpy(&header, replies->bytes, sizeof header);
        size_t size = header.size < sizeof replies->bytes ? header.size : sizeof replies->bytes;
        if (size < sizeof header)
            return -EPROTO;
        if (size > replies->held)
            break;
        if (header.type == FRAME_ERROR && size >= sizeof(struct frame_error))
            return take_refusal(replies, size);
        if (size < header.size)
            return -EMSGSIZE;
        if (header.type == FRAME_ACK && size >= sizeof(struct frame_ack))
            take_acknowledgement(replies);
        replies->held -= size;
        memmove(replies->bytes, replies->bytes + size, replies->held);
    }
    return 0;
}

int sender_read(int fd, struct sender_replies *replies)
{
    ssize_t size =
        recv(fd, replies->bytes + replies->held, sizeof replies->bytes - replies->held, 0);
    if (size < 0) /* after a reset, the daemon's last words still follow */
        return errno == ECONNRESET || errno == EINTR ? 0 : -errno;
    replies->held += (size_t)size;
    return size ? take_frames(replies) : -ECONNRESET;
}
