/* One client socket: bytes and descriptors in, acknowledgements and errors out. */
#ifndef INGEST_SOCKET_CONNECTION_H
#define INGEST_SOCKET_CONNECTION_H

#include "daemon/ingest/frames/decoder.h"
#include "daemon/ingest/socket/users.h"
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

struct connection {
    struct connections *set;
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

struct connections {
    struct model *model;
    int epoll_fd; /* has those that are read, each with itself as its data */
    /* A frame needs more than the model; `decoded` says what. The call may close the connection. */
    void (*on_frame)(void *context, struct connection *connection, enum decoded decoded);
    void (*on_close)(struct connection *connection);
    void *context;

    struct connection *open;
    size_t count;
    struct connection *closed;   /* callers may still hold them */
    struct connection *flushing; /* those that wait for a commit; a list of their own */
    bool commit_is_full;         /* else only they hear of the one under way */
};

/* Takes an accepted socket, or refuses it. It is read once its user has a name. */
void connections_add(struct connections *set, struct users *users, int fd);
void connections_on_named(void *set, struct user *user);
/* Frees those that are closed. Call it only straight from the loop. */
void connections_bury(struct connections *set);
/* As ingest_commit_began and ingest_commit_ended. */
void connections_commit_began(struct connections *set, bool is_full);
void connections_commit_ended(struct connections *set);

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
