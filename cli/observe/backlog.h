/* Numbered frames that the daemon has not acknowledged, in a bounded buffer. No I/O. */
#ifndef CLI_OBSERVE_BACKLOG_H
#define CLI_OBSERVE_BACKLOG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* It starts as zeros, but for `bytes` and `capacity`, which is at least twice the largest frame. */
struct backlog {
    char *bytes;
    size_t capacity, size;
    size_t sent;     /* bytes written to this connection; may be inside a frame */
    uint64_t first;  /* the number of the frame at bytes[0] */
    uint64_t events; /* how many before it were EVENT */
};

/* Room for the next frame, which the caller fills in at once. When full, the older half is
 * discarded; `broken` is set if some of that was unsent, so that the stream has to be resumed. */
char *backlog_append(struct backlog *backlog, size_t size, bool *broken);

/* Discards the frames before `sequence`, as far as they were sent on this connection. */
void backlog_acknowledge(struct backlog *backlog, uint64_t sequence);

#endif
