/* What the files of ingest share. */
#ifndef INGEST_SOCKET_INTERNAL_H
#define INGEST_SOCKET_INTERNAL_H

#include "common/hash.h"
#include "daemon/ingest/boards/boards.h"
#include "daemon/ingest/frames/decoder.h"
#include "daemon/ingest/socket/ingest.h"

struct arrivals {
    int epoll_fd;
    uv_poll_t poll;
    uv_timer_t nap;
};

struct ingest {
    uv_loop_t *loop;
    struct model *model;
    struct ingest_hooks hooks;
    int listen_fd;
    uv_poll_t listener;
    struct arrivals arrivals;
    uv_timer_t scan_timer;
    bool accept_paused;
    int64_t scanned_ns, arrived_ns;
    size_t busy; /* handles and look-ups that must end before it is freed */

    struct connection *connections;
    struct connection *closed; /* callers may still hold them */
    size_t connection_count;
    struct connection *flushing; /* those that wait for a commit; a list of their own */
    bool commit_is_for_all;      /* else only they hear of the one under way */
    struct client **clients;
    size_t client_count, client_room;
    struct user *users;
};

struct user {
    uint32_t uid;
    char *name; /* NULL until it has been looked up; its connections are not read till then */
    size_t connections;
    size_t uploading_bytes; /* of benchmark results that are not yet stored */
    UT_hash_handle hh;
};

enum { CONNECTION_MAX_FDS = SHARED_MAX_SEGMENTS };

struct position {
    uint64_t sequence, token;
};

/* How soon a connection needs its next turn. */
enum flow {
    FLOW_TRICKLE,
    FLOW_BURST,   /* it sent much, and all of that has been read */
    FLOW_WAITING, /* it is new, or more may lie in its socket */
};

struct connection {
    struct ingest *ingest;
    struct user *user;
    struct client *client; /* NULL before HELLO and after the process has ended */
    struct upload *upload; /* a benchmark result on its way; then there is no client */
    int fd;                /* -1 once closed */
    bool reading;
    struct decoder decoder;
    struct bytes partial;        /* the start of a frame */
    int fds[CONNECTION_MAX_FDS]; /* received, and waiting for their SEGMENT frames */
    size_t fd_count;
    struct position committing, stored, acknowledged;
    struct connection *prev, *next;
    struct connection *prev_flushing, *next_flushing; /* the first is NULL outside that list */
    bool flush_is_taken; /* by a commit, so that it leaves the list after that one */
};

/* A stream whose process runs. It outlives its connections. */
struct client {
    struct ingest *ingest;
    struct stream *stream;
    struct connection *connection; /* may be NULL */
    bool boards_invalid;
    struct exit_watch *watch; /* may be NULL */
    bool gone;                /* its process is known to be dead */
    int64_t detached_ns;      /* when it lost its connection */
    int64_t alive_ns;         /* when its process was last known to exist */
    size_t place;             /* in ingest->clients */
    struct boards boards;
};

static inline int64_t monotonic_ns(void)
{
    return (int64_t)uv_hrtime();
}

static inline int64_t ingest_now_ms(const struct ingest *ingest)
{
    return model_timeline_ms(ingest->model, monotonic_ns());
}

/* From here on, work for many is gathered, at the price of a few milliseconds. */
static inline bool ingest_is_crowded(const struct ingest *ingest)
{
    return ingest->connection_count >= 32;
}

int arrivals_start(struct ingest *ingest);
void arrivals_stop(struct ingest *ingest, uv_close_cb on_closed);
int arrivals_watch(struct connection *connection);
void arrivals_forget(struct connection *connection);

void scan_add(struct client *client);
void scan_remove(struct client *client);
/* Visits every client; with `ask`, also asks the kernel whether its process lives. */
void scan_clients(struct ingest *ingest, int64_t now_ns, bool ask);

void ingest_ensure_scanning(struct ingest *ingest);
/* Serves them without waiting for the next scan, whose period would add to the sender's. */
void ingest_bins_arrived(struct ingest *ingest);
/* Has the next commit acknowledge a flush, and serves the bins that came before it. */
void ingest_await_commit(struct connection *connection);
void ingest_stop_awaiting(struct connection *connection);
void ingest_release(struct ingest *ingest);

/* Finds or adds a user, and has the name looked up off the loop thread. */
struct user *user_get(struct ingest *ingest, uint32_t uid);
void users_free(struct ingest *ingest);

void connection_open(struct ingest *ingest, int fd);
void connection_start_reading(struct connection *connection);
/* Gives it a turn. */
enum flow connection_serve(struct connection *connection);
/* Reads all that has arrived. Afterwards the connection may be closed and its client gone. */
void connection_drain(struct connection *connection);
void connection_refuse(struct connection *connection, int code, const char *cause);
void connection_close(struct connection *connection);
/* Tells the client how much is stored, if that is news. */
void connection_acknowledge(struct connection *connection);
/* Frees those that are closed. Call it only straight from the loop. */
void connections_bury(struct ingest *ingest);

/* Takes the decoder's part of a benchmark result. May close the connection. */
void upload_take_part(struct connection *connection);
/* Its connection has closed. A result that is whole is still stored. */
void upload_detach(struct upload *upload);

struct client *client_create(struct ingest *ingest, struct stream *stream, bool pid_is_valid);
void client_destroy(struct client *client);
/* Gives a connection that has said HELLO its client, unless the process ends meanwhile. */
void client_attach(struct connection *connection);
void client_detach(struct client *client);
/* Ends the process if it is dead; asks the kernel if `ask`. False if the client is no more. */
bool client_survives(struct client *client, bool ask);
/* Reads the boards, and gives up on a stream that has stopped or stays away. May end it. */
void client_scan(struct client *client, int64_t now_ns);
/* Brings all that its shared memory shows into the model, for a commit to take. */
void client_flush(struct client *client);
/* Takes in all that is left, and ends the process. `ending` is NULL if the client gave none. */
void client_end(struct client *client, const struct life *ending);
void observed_process_ended(struct ingest *ingest, struct process *process,
                            const struct life *ending);

/* Marks the client as gone when its stream's peer exits. Returns 0, -ESRCH if the pid is free or
 * another process's by now, or why it cannot be watched. */
int exit_watch_start(struct client *client);
bool exit_watch_fired(const struct exit_watch *watch);
void exit_watch_stop(struct client *client);

#endif
