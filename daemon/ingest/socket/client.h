/* The life of a stream: connected, away for a while, closed, and at last the end of its process. */
#ifndef INGEST_SOCKET_CLIENT_H
#define INGEST_SOCKET_CLIENT_H

#include "daemon/ingest/boards/boards.h"
#include "daemon/ingest/socket/connection.h"
#include "daemon/store/store.h"

struct clients {
    uv_loop_t *loop;
    struct model *model;
    struct store *store;
    void (*advanced)(void *context); /* bins may have become ready, or a job has ended */
    void *context;
    struct client **list;
    size_t count, room;
    int exits_fd;        /* an epoll set of their pidfds */
    size_t most_regions; /* of any client in the last scan */
    bool has_proc;       /* of this pid namespace */
    bool is_deaf;        /* some connections are not being read */
};

/* A stream whose process runs. It outlives its connections. */
struct client {
    struct clients *set;
    struct stream *stream;
    struct connection *connection; /* may be NULL */
    bool boards_invalid;
    /* A pidfd tells of a death even while a forked child holds the socket open. */
    bool is_watched; /* it has one, which is in the set of exits */
    int pidfd;
    bool gone;           /* its process is known to be dead */
    int64_t detached_ns; /* when it lost its connection */
    int64_t alive_ns;    /* when its process was last known to exist */
    int64_t look_ns;  /* when to look at its process, where a pidfd is not enough; 0: never has */
    int64_t stray_ns; /* since when its pid has run without coming back; 0: it has not */
    size_t place;     /* in the list */
    struct boards boards;
};

struct client *client_create(struct clients *set, struct stream *stream, bool pid_is_valid);
void client_destroy(struct client *client);
/* Gives a connection that has said HELLO its client, unless the process ends meanwhile. */
void client_attach(struct clients *set, struct connection *connection);
void client_detach(struct client *client);
/* Ends the process if it is dead; asks the kernel if `ask`. False if the client is no more. */
bool client_survives(struct client *client, bool ask);
/* Ends those whose pidfds tell of a death. */
void clients_take_exits(struct clients *set);
/* Reads its boards, and may end it. With `ask`, it looks for a process that has no pidfd. */
void client_visit(struct client *client, int64_t now_ns, bool ask);
/* Brings all that its shared memory shows into the model, for a commit to take. */
void client_flush(struct client *client);
/* Takes in all that is left, and ends the process. `ending` is NULL if the client gave none. */
void client_end(struct client *client, const struct life *ending);
/* Whether it had a stream of its own before a restart, which has not come back. */
bool process_is_unheard(const struct process *process);
void observed_process_ended(struct clients *set, struct process *process,
                            const struct life *ending);

#endif
