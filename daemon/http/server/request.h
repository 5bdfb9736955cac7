/* One request, from its headers to the end of its reply: at once, after the store has answered,
 * as a long poll, or as a stream. Its connection is suspended whenever it has nothing to send. */
#ifndef HTTP_SERVER_REQUEST_H
#define HTTP_SERVER_REQUEST_H

#include "daemon/http/server/answer.h"

struct connection {
    struct http *http;
    struct server *server;
    void (*on_resumed)(struct server *server);
    struct MHD_Connection *handle;
    int fd;
    struct peer peer;
    char *target; /* of the request being read, undecoded; from malloc */
    bool suspended;
    struct connection *prev, *next;
};

/* Does nothing unless it is suspended. Its callbacks run on a later turn of the loop. */
void connection_resume(struct connection *connection);

struct request *request_create(struct connection *connection);

/* Queues the response, or suspends the connection to be called again. */
enum MHD_Result request_serve(struct request *request, const char *method);

/* Asks again for each request that waits for bins. */
void requests_wake(struct http *http);

/* Frees the request, now or when the store has answered it. */
void request_end(struct request *request);

/* Frees what the slot held. */
void recent_replace(struct recent *slot, struct recent recent);

#endif
