/* Takes connections from a listening socket, and turns away those there is no room for.
 * At its own limit libmicrohttpd would leave them waiting, and it cannot tell users apart. */
#ifndef HTTP_SERVER_ACCEPTOR_H
#define HTTP_SERVER_ACCEPTOR_H

#include <stdbool.h>
#include <uv.h>

struct acceptor;

struct acceptor_options {
    int fd;         /* the acceptor closes it, also if it fails to start */
    bool encrypted; /* a refusal cannot be put into words */
    /* Takes the descriptor and returns true, or leaves it to be refused. */
    bool (*admit)(void *context, int fd, const struct sockaddr *address, socklen_t size);
    void *context;
    uint64_t *refused; /* a counter */
};

int acceptor_start(uv_loop_t *loop, const struct acceptor_options *options, struct acceptor **out);

/* It frees itself once its handles have closed. */
void acceptor_stop(struct acceptor *acceptor);

#endif
