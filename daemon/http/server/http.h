/* The HTTP server: libmicrohttpd on the libuv loop, once for each of two listening sockets. */
#ifndef HTTP_SERVER_HTTP_H
#define HTTP_SERVER_HTTP_H

#include "daemon/http/server/service.h"

/* Takes listening, non-blocking sockets. It logs a failure, and must be stopped either way. */
bool http_start(struct http *http, int tcp_fd, int unix_fd);

/* Bins may have become ready, or jobs begun or ended: serves whoever waits for that. */
void http_wake(struct http *http);

/* Frees the replies that it keeps to share. */
void http_rest(struct http *http);

/* Ends every connection. */
void http_stop(struct http *http);
/* Once the loop has run out. */
void http_free(struct http *http);

#endif
