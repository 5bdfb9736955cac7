/* What the two sockets share. */
#ifndef HTTP_SERVER_SERVICE_H
#define HTTP_SERVER_SERVICE_H

#include "daemon/http/server/access.h"
#include "daemon/store/store.h"

enum { RECENT_SLOTS = 64 };

/* A response that was just sent, for those who ask the same. Pages that send `Cache-Control:
 * max-age=1` share it for a second. */
struct recent {
    char *target;    /* undecoded, from malloc; NULL: the response is not to be shared */
    uint32_t viewer; /* the user it was made for; 0 for all who see everything */
    int64_t asked_ms;
    /* A start or an end makes every response stale: a page reads an ended job only once. */
    uint64_t next_job_id, running_processes;
    struct MHD_Response *response;
};

struct http {
    /* The owner sets these. Texts outlive the server. */
    uv_loop_t *loop;
    struct model *model;
    struct store *store;
    const char *url;          /* of the TCP socket */
    char *tls_cert, *tls_key; /* PEM text, or NULL */
    struct access access;     /* the daemon's own token, and the origin */

    struct server *tcp_server, *local_server;
    size_t connection_count; /* of both sockets */
    struct recent recent[RECENT_SLOTS];
    struct request *waiting; /* for bins; a utlist list */
    uv_timer_t tick;         /* wakes them, and then stops unless some wait on */

    /* libmicrohttpd cannot be entered twice, so what may take long is answered outside it. */
    bool is_serving;           /* it has been entered */
    bool gives_way;            /* and that from inside long work */
    int64_t works_until_ms;    /* long work does not give way before, by CLOCK_MONOTONIC */
    const struct job *at_work; /* what the work that is giving way is about, or NULL */
    struct answer *put_off;    /* a utlist list */
    uv_idle_t turn;            /* takes one of those at each turn of the loop */
};

#endif
