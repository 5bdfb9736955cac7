/* Takes connections from a listening socket, and turns away those there is no room for.
 * At its own limit libmicrohttpd would leave them waiting, and it cannot tell users apart. */
#ifndef HTTP_SERVER_ACCEPTOR_H
#define HTTP_SERVER_ACCEPTOR_H

#include <stdbool.h>
#include <uv.h>

enum { ACCEPTOR_LINGERING_MAX = 16 };

struct acceptor_options {
    int fd;         /* the acceptor closes it */
    bool encrypted; /* a refusal cannot be put into words */
    /* Takes the descriptor and returns true, or leaves it to be refused. */
    bool (*admit)(void *context, int fd, const struct sockaddr *address, socklen_t size);
    void *context;
    uint64_t *refused; /* a counter */
};

struct acceptor {
    struct acceptor_options options;
    uv_poll_t poll;
    uv_timer_t rest;
    /* Given up when descriptors run out, so that a connection can still be taken and refused. */
    int spare_fd;
    /* Refused, and kept open a moment: a client whose request cannot be sent reads no answer. */
    int lingering[ACCEPTOR_LINGERING_MAX];
    size_t lingering_count;
};

void acceptor_start(struct acceptor *acceptor, uv_loop_t *loop,
                    const struct acceptor_options *options);
void acceptor_stop(struct acceptor *acceptor);

#endif
