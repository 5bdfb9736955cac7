/* The listening sockets: those that systemd passed, and the rest from the options. */
#ifndef DAEMON_LISTENERS_H
#define DAEMON_LISTENERS_H

#include <netdb.h>
#include <stdbool.h>

#include "daemon/options.h"
#include "proto/sender/paths.h"

struct unix_listener {
    int fd;
    char path[PATHS_SOCKET_BYTES];
    bool owned; /* this daemon made the file */
};

enum { LISTENERS_ADDRESS_BYTES = NI_MAXHOST + NI_MAXSERV + 4 };

struct listeners {
    struct unix_listener ingest, http;
    int tcp_fd, ccs_fd; /* the second is -1 unless it was asked for */
    char address[LISTENERS_ADDRESS_BYTES],
        ccs_address[LISTENERS_ADDRESS_BYTES]; /* HOST:PORT, as bound */
};

/* The sockets are non-blocking. A failure is fatal. The struct must last until the process ends. */
void listeners_open(struct listeners *listeners, const struct options *options);

/* Also removes the socket files that it made, as any exit does. */
void listeners_close(struct listeners *listeners);

#endif
