/* libmicrohttpd on the libuv loop, for one listening socket. */
#ifndef HTTP_SERVER_SERVER_H
#define HTTP_SERVER_SERVER_H

#include "daemon/http/server/service.h"

struct server_options {
    int fd; /* the server closes it, also if it fails to start */
    bool local;
    const char *tls_cert, *tls_key;
};

struct connection {
    struct http *http;
    struct server *server;
    struct MHD_Connection *handle;
    int fd;
    struct peer peer;
    char *target; /* of the request being read, undecoded; from malloc */
    bool suspended;
    uint64_t request_ms, quick_requests; /* when the last came, and how many in a row came soon */
    struct connection *prev, *next;
};

/* Returns 0, or a negative errno after logging the cause. */
int server_start(struct http *http, const struct server_options *options, struct server **out);

/* Ends every connection and its request. It frees itself once its handles have closed. */
void server_stop(struct server *server);

size_t server_connections(const struct server *server);

/* Only from the connection's own callbacks. */
void connection_suspend(struct connection *connection);

/* Does nothing unless it is suspended. Its callbacks run on a later turn of the loop. */
void connection_resume(struct connection *connection);

#endif
