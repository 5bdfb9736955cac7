/* What the two sockets share. */
#ifndef HTTP_SERVER_SERVICE_H
#define HTTP_SERVER_SERVICE_H

#include "daemon/http/server/access.h"
#include "daemon/http/server/recent.h"

enum { HTTP_IDLE_TIMEOUT_S = 60 };

struct http {
    uv_loop_t *loop;
    struct model *model;
    struct store *store;
    const char *url;
    struct access access;
    struct recent recent;
    /* Of a reply that has been sent, for the next poll. To find a large block, malloc searches the
     * heap's holes, and there are more of those the more jobs have passed through it. */
    struct bytes spare_body;
    struct server *tcp, *local; /* each may be NULL */

    struct request *waiting; /* for bins; a utlist list */
    uv_timer_t tick;         /* runs only while that has any */
};

static inline int64_t http_now_ms(const struct http *http)
{
    return model_timeline_ms(http->model, (int64_t)uv_hrtime());
}

/* Has request_retry called at the next wake, which comes by the request's deadline. */
void http_add_waiting(struct http *http, struct request *request);
void http_remove_waiting(struct http *http, struct request *request);

#endif
