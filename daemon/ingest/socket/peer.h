/* What the kernel tells anyone about the process at the other end of a stream. Each call needs a
 * peer_pid, and notes in the stream what may later tell that process from another with its pid. */
#ifndef INGEST_SOCKET_PEER_H
#define INGEST_SOCKET_PEER_H

#include "daemon/model/jobs/stream.h"

enum peer_sign {
    PEER_ENDED,
    PEER_LIVES,
    /* Some process has the pid, and it may be the same. */
    PEER_RAN, /* since the last reading */
    PEER_RESTED,
};

/* Returns a pidfd, or a negative errno: -ESRCH if the pid is free or another process's by now. That
 * is sure to be noticed only if the stream has a serial, as from Linux 6.9. */
int peer_open(struct stream *stream);

/* Or UNMEASURED. */
int64_t peer_cpu_ns(const struct stream *stream);

/* By its CPU clock, which no kernel hides and which never falls. A zombie rests. */
enum peer_sign peer_read_clock(struct stream *stream);

/* By /proc, which must be this namespace's. Gives `otherwise` if that hides it or proves nothing.
 */
enum peer_sign peer_read_proc(const struct stream *stream, enum peer_sign otherwise);

#endif
