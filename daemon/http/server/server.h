/* libmicrohttpd on the libuv loop, for one listening socket. */
#ifndef HTTP_SERVER_SERVER_H
#define HTTP_SERVER_SERVER_H

#include "daemon/http/server/service.h"

struct server_options {
    int fd; /* the server closes it */
    bool local;
    const char *tls_cert, *tls_key;
};

/* Returns 0, or a negative errno after logging the cause. */
int server_start(struct http *http, const struct server_options *options, struct server **out);

/* Ends every connection and its request. Free it once the loop has run out. */
void server_stop(struct server *server);

size_t server_connections(const struct server *server);

#endif
