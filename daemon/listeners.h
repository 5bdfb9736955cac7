/* The listening sockets: those that systemd passed, and the rest from the options. */
#ifndef DAEMON_LISTENERS_H
#define DAEMON_LISTENERS_H

#include <netdb.h>
#include <stdbool.h>

#include "daemon/locks.h"
#include "daemon/options.h"

struct unix_listener {
    int fd;
    char path[PATHS_SOCKET_BYTES];
    ino_t inode; /* of the file that this daemon made; else 0 */
};

enum { LISTENERS_ADDRESS_BYTES = NI_MAXHOST + NI_MAXSERV + 4 };

struct listeners {
    struct unix_listener ingest, http;
    struct lock lock;
    bool is_usual;      /* the path is where clients look unless told otherwise, which can change */
    int tcp_fd, ccs_fd; /* the second is -1 unless it was asked for */
    char address[LISTENERS_ADDRESS_BYTES],
        ccs_address[LISTENERS_ADDRESS_BYTES]; /* HOST:PORT, as bound */
};

/* The sockets are non-blocking. A failure is fatal. The struct must last until the process ends. */
void listeners_open(struct listeners *listeners, const struct options *options);

/* Also removes the socket files that it made, as any exit does. */
void listeners_close(struct listeners *listeners);

/* False once a socket file that it made has been deleted or replaced. */
bool listeners_are_in_place(const struct listeners *listeners);

/* Makes such files again, where a client would now look. A failure is fatal. The descriptors keep
 * their numbers, but have to be polled anew. */
void listeners_open_unix(struct listeners *listeners, const struct options *options);

#endif
