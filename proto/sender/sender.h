/* The client's end of the ingest socket. It uses no heap, raises no signal, and waits only on a
 * connection that was made with patience. Errors are negative errnos; -EAGAIN is "not now". */
#ifndef PROTO_SENDER_SENDER_H
#define PROTO_SENDER_SENDER_H

#include <stdbool.h>
#include <sys/types.h>

#include "proto/frames/frame.h"

/* Who may listen. Anyone can make a folder in /tmp, and move in while the daemon is away. */
enum sender_trust {
    SENDER_TRUST_SELF,
    SENDER_TRUST_BY_PATH, /* in a user's folder in /tmp, this user or root; elsewhere anyone */
};

/* What the daemon has said on one connection. It starts zeroed. */
struct sender_replies {
    bool acknowledged;
    uint64_t sequence, token; /* the highest of its ACKs */
    bool refused;
    char cause[512]; /* of its ERROR; not safe for a terminal */
    size_t held;
    char bytes[2048];
};

/* Returns a descriptor, or -EPERM for a listener that is not trusted. Connecting, and each write
 * and read, then waits for `patience_s` at most. */
int sender_connect(const char *path, enum sender_trust trust, int patience_s);

/* Returns how many bytes went. `passed_fd` travels with the first, unless it is -1. */
ssize_t sender_write(int fd, const void *bytes, size_t size, int passed_fd);

/* Reads once, and returns 0 if there may be more. Any error but -EAGAIN ends the connection: it is
 * the daemon's own if `refused` is set, and -ECONNRESET if the daemon hung up without one. */
int sender_read(int fd, struct sender_replies *replies);

#endif
