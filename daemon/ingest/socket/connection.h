/* One client socket: bytes and descriptors in, acknowledgements and errors out. */
#ifndef INGEST_SOCKET_CONNECTION_H
#define INGEST_SOCKET_CONNECTION_H

#include <uv.h>

#include "common/hash.h"
#include "daemon/ingest/frames/decoder.h"
#include "proto/shared/layout.h"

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

/* Looking up a name may go to a directory server, so it stays off the loop thread. */
struct user {
    uv_work_t lookup;
    uint32_t uid;
    char *found; /* the look-up's own */
    char *name;  /* NULL until that has ended; its connections are not read till then */
    size_t connections;
    size_t uploading_bytes; /* of benchmark results that are not yet stored */
    UT_hash_handle hh;
};

struct connection {
    struct connections *set;
    struct user *user;
    struct client *client; /* NULL before HELLO and after the process has ended */
    struct upload *upload; /* a benchmark result on its way; then there is no client */
    int fd;                /* -1 once closed */
    bool reading;
    bool has_journal;     /* in shared memory, which holds whatever the socket cuts short */
    uint64_t accepted_ms; /* by the loop's clock */
    struct decoder decoder;
    struct bytes partial;        /* the start of a frame */
    int fds[CONNECTION_MAX_FDS]; /* received, and waiting for their SEGMENT frames */
    size_t fd_count;
    struct position committing, stored, acknowledged;
    struct connection *prev, *next;
    struct connection *prev_flushing, *next_flushing; /* the first is NULL outside that list */
    bool flush_is_taken; /* by a commit, so that it leaves the list after that one */
};

struct connections {
    uv_loop_t *loop;
    struct model *model;
    int epoll_fd; /* has those that are read, each with itself as its data */
    /* A frame needs more than the model; `decoded` says what. The call may close the connection. */
    void (*on_frame)(void *context, struct connection *connection, enum decoded decoded);
    void (*on_close)(struct connection *connection);
    void *context;

    struct user *users; /* by uid */
    size_t lookups;     /* under way */
    struct connection *open;
    size_t count, excess_count;  /* within the limits, and past them */
    struct connection *closed;   /* callers may still hold them */
    struct connection *flushing; /* those that wait for a commit; a list of their own */
    bool commit_is_full;         /* else only they hear of the one under way */
};

/* Takes an accepted socket, or refuses it. It is read once its user has a name. */
void connections_add(struct connections *set, int fd);
/* Refuses those past the limits that have not said whose they are in time. */
void connections_expire(struct connections *set);
/* Finds or adds a user, and has the name looked up. */
struct user *connections_user(struct connections *set, uint32_t uid);
/* Frees those that are closed. Call it only straight from the loop. */
void connections_bury(struct connections *set);
/* A commit has just taken every urgent job, and every ended one; or if it is full, all. */
void connections_commit_began(struct connections *set, bool is_full);
/* That commit is on disk: acknowledges what it held. */
void connections_commit_ended(struct connections *set);
/* The open ones up to a NULL, to be freed: for a walk in which reading one may close any. */
struct connection **connections_list(const struct connections *set);
/* Tells everyone now, or they would send the next daemon what it has already. */
void connections_acknowledge(struct connections *set);

/* Gives it a turn. */
enum flow connection_serve(struct connection *connection);
/* Reads all that has arrived. Afterwards the connection may be closed and its client gone. */
void connection_drain(struct connection *connection);
void connection_refuse(struct connection *connection, int code, const char *cause);
void connection_close(struct connection *connection);
/* Tells the client how much is stored, if that is news. */
void connection_acknowledge(struct connection *connection);
/* Has the next commit acknowledge a flush. */
void connection_await_commit(struct connection *connection);

#endif
