/* The socket that programs report to, and the scan of their boards. */
#ifndef INGEST_SOCKET_INGEST_H
#define INGEST_SOCKET_INGEST_H

#include "daemon/ingest/socket/client.h"

struct ingest {
    struct model *model;
    struct connections connections;
    struct clients clients; /* the owner sets what precedes its list */
    int listen_fd;
    uv_poll_t listener, arrivals, exits; /* the last two are on epoll sets */
    uv_timer_t pause, scan;
    uv_idle_t next_turn;
    int64_t scanned_ns, advanced_ns, scan_period_ms;
};

/* Takes a listening, non-blocking socket. Processes that the model lists as running get a moment
 * to reconnect; `same_boot` says whether their pids still mean anything. A failure is fatal. */
void ingest_start(struct ingest *ingest, int listen_fd, bool same_boot);

/* The descriptor has become another socket. */
void ingest_listen_anew(struct ingest *ingest);

/* Reads what clients have sent so far and lets go of them, leaving their jobs running. Their
 * connections stay, to hear of the last commit. The loop must not turn again. */
void ingest_stop(struct ingest *ingest);

#endif
