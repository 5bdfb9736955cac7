/* The ring of numbered frames in segment 0. Every function is thread-safe, and does nothing if
 * the latch's holder has vanished. */
#ifndef CLIENT_BOARDS_JOURNAL_H
#define CLIENT_BOARDS_JOURNAL_H

#include "client-lib/src/host/lock.h"
#include "proto/shared/layout.h"

/* A place between two frames, as in struct journal_tail. */
struct journal_mark {
    uint64_t position, sequence, events;
};

struct journal {
    struct latch latch;
    struct shared_header *header;
    uint8_t *ring;
    uint64_t page_bytes;
    int64_t resident_bytes;
    _Atomic uint64_t released; /* the pages before this position have been given back */
    /* Each side sets its own and then reads the other's, all sequentially consistent. */
    _Atomic unsigned measuring;
    _Atomic bool releasing;
};

/* `header` is the start of a new segment 0. */
void journal_init(struct journal *journal, struct shared_header *header);

/* Adds a frame, dropping the oldest to make room. Returns 0 or -EDEADLK, or 1 each time another
 * sixteenth of the ring has been written, when the sender should not wait for its next turn.
 * It may be abandoned at any point: releasing the latch is all that is needed then. */
int journal_append(struct journal *journal, const void *frame, size_t size);

uint64_t journal_head(const struct journal *journal);

/* Copies whole frames from `position`, or from the tail if that is later, up to `limit`. Returns
 * the bytes copied, and gives the tail as it was then. */
size_t journal_read(struct journal *journal, uint64_t position, uint64_t limit, uint8_t *buffer,
                    size_t size, struct journal_mark *tail);

/* Forgets the frames before `sequence`, and gives their pages back if few frames remain. */
void journal_acknowledge(struct journal *journal, uint64_t sequence);

/* Bracket a reading of the process's memory with these. No page is given back in between. */
void journal_measure_begin(struct journal *journal);
void journal_measure_end(struct journal *journal);

#endif
