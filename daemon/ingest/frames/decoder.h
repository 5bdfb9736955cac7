/* Checks frames and applies them to the model. It does no I/O, and serves sockets and journals
 * alike. */
#ifndef INGEST_FRAMES_DECODER_H
#define INGEST_FRAMES_DECODER_H

#include "daemon/model/format/benchmark.h"
#include "daemon/model/jobs/model.h"

/* Why decoding stopped, if not for an error. */
enum decoded {
    DECODED_ALL,     /* what is left is less than a frame */
    DECODED_HELLO,   /* `stream` is now set */
    DECODED_SEGMENT, /* see `segment` */
    DECODED_FLUSH,   /* see `token` */
    DECODED_EXIT,    /* see `ending` */
    DECODED_PART,    /* of a benchmark result; see `part` */
};

struct decoder {
    struct model *model;
    uint32_t uid, peer_pid;
    const char *user;

    bool greeted;
    struct stream
        *stream;       /* the owner clears this when the process ends; then only flushes count */
    uint64_t sequence; /* of the next numbered frame in this input */

    uint32_t segment;
    struct reader *input; /* during decode_frames */
    uint64_t token;
    struct life ending;
    struct process *ended; /* one that an observer has seen end; NULL: the stream's own */
    struct benchmark_cursor benchmark; /* once begun, the input holds nothing else */
    struct reader part;                /* the whole frame, checked, where it lies in the input */
    char error[160];
};

/* Consumes whole frames until one needs the caller. Returns an enum decoded, or a negative errno
 * with the cause in `error`; the frames before a bad one stay applied. */
int decode_frames(struct decoder *decoder, struct reader *in, int64_t now_ms);

#endif
