/* Decides what a connection sends next: hello, segments, definitions, the journal, a flush. */
#ifndef CLIENT_TRANSPORT_OUTBOX_H
#define CLIENT_TRANSPORT_OUTBOX_H

#include "client-lib/src/boards/arena.h"
#include "client-lib/src/boards/journal.h"
#include "client-lib/src/transport/hello.h"

enum { OUTBOX_BATCH_BYTES = 32 << 10 };

/* Whole frames, valid until the next call of outbox_next. */
struct parcel {
    const uint8_t *bytes;
    size_t size;
    const struct descriptor *memfd; /* travels with the first byte, or NULL */
};

struct outbox {
    const struct hello *hello;
    const struct arena *arena;
    struct journal *journal;
    /* What has been handed out for this connection. */
    struct outbox_progress {
        bool greeted;
        bool resumed;
        unsigned segments;
        uint32_t definitions_bytes;
        uint64_t position;
        uint64_t flush_token;
        uint64_t waiting_token; /* a flush that goes once the journal is sent up to... */
        uint64_t waiting_position;
    } progress;
    uint8_t buffer[sizeof(struct frame_resume) + OUTBOX_BATCH_BYTES];
};

/* Starts again from the hello, for a new connection. */
void outbox_rewind(struct outbox *outbox);

/* Returns false if there is nothing to send. `flush_token` is the newest request, or 0. */
bool outbox_next(struct outbox *outbox, uint64_t flush_token, struct parcel *parcel);

#endif
