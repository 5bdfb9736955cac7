#include "daemon/peer.h"

#include <errno.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* After the C library's, with which these would otherwise clash. */
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static void copy_end(const union address *address, uint32_t host[4], uint16_t *port)
{
    bool is_v4 = address->any.sa_family == AF_INET;
    *port = is_v4 ? address->v4.sin_port : address->v6.sin6_port;
    if (is_v4)
        host[0] = address->v4.sin_addr.s_addr;
    else
        memcpy(host, &address->v6.sin6_addr, sizeof address->v6.sin6_addr);
}

/* A lookup in the kernel's table, where /proc/net/tcp would walk all of it. */
static int find_socket(const struct inet_diag_req_v2 *wanted, struct inet_diag_msg *found)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {{sizeof request, SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST}, *wanted};
    struct {
        struct nlmsghdr header;
        union {
            struct inet_diag_msg socket;
            struct nlmsgerr failure;
        };
    } reply = {0};
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (fd < 0)
        return -errno;
    /* The reply is there by the time that the request is sent. */
    int error = 0;
    if (send(fd, &request, sizeof request, 0) < 0 || recv(fd, &reply, sizeof reply, 0) < 0)
        error = -errno;
    else if (reply.header.nlmsg_type == NLMSG_ERROR)
        error = reply.failure.error;
    else
        *found = reply.socket;
    close(fd);
    return error;
}

int peer_find_uid(int fd, uint32_t *uid)
{
    union address near = {0}, far = {0};
    *uid = PEER_UNKNOWN;
    if (getsockname(fd, &near.any, &(socklen_t){sizeof near}) != 0 ||
        getpeername(fd, &far.any, &(socklen_t){sizeof far}) != 0)
        return errno == ENOTCONN ? 0 : -errno;
    struct inet_diag_req_v2 wanted = {.sdiag_family = (uint8_t)far.any.sa_family,
                                      .sdiag_protocol = IPPROTO_TCP,
                                      .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
    copy_end(&far, wanted.id.idiag_src, &wanted.id.idiag_sport);
    copy_end(&near, wanted.id.idiag_dst, &wanted.id.idiag_dport);
    struct inet_diag_msg found = {0};
    int error = find_socket(&wanted, &found);
    /* A closed socket has no inode and passes for root's. For one that is gone, the kernel gives
     * whichever listens on its port. */
    if (found.idiag_inode != 0 && found.id.idiag_dport == wanted.id.idiag_dport)
        *uid = found.idiag_uid;
    return error;
}

struct view peer_view(const struct model *model, uint32_t uid)
{
    bool sees_all = view_is_whole(&model->unguarded) || uid == 0 || uid == geteuid();
    struct view view = sees_all ? (struct view){0} : model->unguarded;
    view.uid = uid;
    return view;
}
