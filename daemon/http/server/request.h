/* One request, from its headers to the end of its reply: at once, after the store has answered,
 * as a long poll, or as a stream. Its connection is suspended whenever it has nothing to send. */
#ifndef HTTP_SERVER_REQUEST_H
#define HTTP_SERVER_REQUEST_H

#include "daemon/http/server/answer.h"

struct http_connection {
    struct http *http;
    struct server *server;
    void (*on_resumed)(struct server *server);
    struct MHD_Connection *handle;
    int fd;
    struct peer peer;
    char *target; /* of the request being read, undecoded; from malloc */
    bool suspended;
    struct http_connection *prev, *next;
};

struct request *request_create(struct http_connection *connection);

/* Queues the response, or suspends the connection to be called again. */
http_result request_serve(struct request *request, const char *method);

/* Bins may have become ready, or jobs begun or ended: asks again for whoever waits for that. */
void requests_wake(struct http *http);

void request_end(struct request *request);

/* Frees the replies that are kept to be shared. */
void requests_forget_recent(struct http *http);

#endif
