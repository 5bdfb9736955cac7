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

/* Logs the cause of a failure. The sockets are non-blocking, and the caller's to close. */
bool listeners_open(struct listeners *listeners, const struct options *options);

/* Removes the socket files that it made. */
void listeners_unlink(struct listeners *listeners);

#endif
