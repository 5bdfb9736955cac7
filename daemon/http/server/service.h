/* What the two sockets share. */
#ifndef HTTP_SERVER_SERVICE_H
#define HTTP_SERVER_SERVICE_H

#include "daemon/http/server/access.h"
#include "daemon/http/server/recent.h"
#include "daemon/store/store.h"

struct http {
    uv_loop_t *loop;
    struct model *model;
    struct store *store;
    const char *url;
    struct access access;
    struct recent recent;
    struct server *servers[2]; /* on TCP and on the Unix socket; each may be NULL */

    struct request *waiting; /* for bins; a utlist list */
    uv_timer_t tick;         /* runs only while that has any */
};

static inline int64_t http_now_ms(const struct http *http)
{
    return model_timeline_ms(http->model, (int64_t)uv_hrtime());
}

#endif
