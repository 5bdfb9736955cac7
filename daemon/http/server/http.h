/* The HTTP server. */
#ifndef HTTP_SERVER_HTTP_H
#define HTTP_SERVER_HTTP_H

#include "daemon/store/store.h"

struct http;

struct http_options {
    /* Bound, listening and non-blocking; the server closes them. */
    int tcp_fd;
    int unix_fd;
    const char *url; /* of the TCP socket; it outlives the server */
    /* NULL where not set. They outlive the server. */
    const char *token;
    const char *tls_cert, *tls_key; /* PEM text */
    const char *cors_origin;
};

/* Returns 0, or a negative errno after logging the cause. Either way it must be stopped. */
int http_start(uv_loop_t *loop, struct model *model, struct store *store,
               const struct http_options *options, struct http **out);

/* Bins may have become ready, or jobs begun or ended: serves whoever waits for that. */
void http_wake(struct http *http);

/* Open connections, on both sockets. */
size_t http_connections(const struct http *http);

/* Frees the replies that it keeps to share. */
void http_rest(struct http *http);

/* Ends every connection. */
void http_stop(struct http *http);
/* Once the loop has run out. */
void http_free(struct http *http);

#endif
