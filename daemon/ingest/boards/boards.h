/* Reads one stream's shared memory into the model.
 * Each call returns 0, or -EBADMSG if the memory makes no sense; none can crash or loop on it. */
#ifndef INGEST_BOARDS_BOARDS_H
#define INGEST_BOARDS_BOARDS_H

#include "daemon/model/jobs/model.h"
#include "daemon/model/timeline/queued_bins.h"
#include "proto/shared/layout.h"

/* proto/shared/layout.h names, at each field, the store that an acquire pairs with. */
#define LOAD(object) atomic_load_explicit(&(object), memory_order_relaxed)
#define ACQUIRE(object) atomic_load_explicit(&(object), memory_order_acquire)

struct lane {
    const struct board *board;                /* NULL while its segment has not arrived */
    bool has_pairs;                           /* and all else that the first release lacks */
    const struct board_entry *spans, *slices; /* each may be NULL */
    uint64_t read_slices;                     /* as its thread's next_slice */
    uint64_t next_checkpoint;
    /* How much of the newest bins could be turned over, counting back from their end. */
    int64_t busy_row_ns, idle_row_ns;
    bool row_is_empty;          /* no thread was alive in it */
    struct board_cursor cursor; /* ahead of its thread's by the queue */
    struct bin_queue queue;
};

struct boards {
    struct stream *stream;
    struct lane *lanes; /* one for each of the stream's threads */
    size_t lane_count;
    struct mapping {
        const uint8_t *base; /* read-only; the contents are untrusted and keep changing */
        size_t size;
    } segments[SHARED_MAX_SEGMENTS];
    size_t mapped_bytes;
    size_t definitions_read;
    uint64_t shares_refused; /* the most of any reading */
    bool is_closing;         /* no slice will be written any more */
    bool is_due;             /* a ring of slices is filling up */
    bool last_read;          /* what has not arrived by now never will */
};

/* A ring of slices is read once it has this many. */
enum { BOARDS_DUE_SLICES = BOARD_SLICES / 4 };

/* How long a thread with so many regions takes at least to fill the rest. */
static inline int64_t boards_patience_ms(size_t regions)
{
    return ((BOARD_SLICES - BOARDS_DUE_SLICES) / ((int64_t)regions + 1) - 1) * SLICE_MS;
}

/* Maps a memfd, unless that segment is already held. Returns NULL, or what is wrong with it. */
const char *boards_map(struct boards *boards, uint32_t index, int fd);
void boards_close(struct boards *boards);

/* NULL until segment 0 is mapped. */
static inline const struct shared_header *boards_header(const struct boards *boards)
{
    return (const struct shared_header *)boards->segments[0].base;
}

/* Sets *out to an object in an arena, or to NULL for place 0 or a segment that has not arrived yet.
 * Returns false if the object would lie outside its segment. */
bool boards_resolve(const struct boards *boards, shared_place place, size_t size, const void **out);

/* Finds boards that are new. Call it before the readers below. */
int boards_discover(struct boards *boards);

/* The last time at which the process is known to have run, in CLOCK_MONOTONIC. Not yet checked. */
int64_t boards_last_sign_ns(const struct boards *boards);

/* Reads busy time up to an instant, as if nothing changed since each thread's last call. */
int boards_read_busy(struct boards *boards, int64_t until_ns);

/* Likewise, for bins that are too young to be served: a thread may still have to amend them. */
int boards_read_ahead(struct boards *boards, int64_t until_ns);

/* Completes the model's series with what they have read. It does not touch the shared memory. */
void boards_record_busy(struct boards *boards);

/* Reads regions, stacks, thread names and the header's counters, as of `at_ns`. */
int boards_read_regions(struct boards *boards, enum refresh_depth depth, int64_t at_ns);

/* The first is part of any such reading, and the second of the deepest. */
int boards_read_slices(struct boards *boards, int64_t at_ns);
int boards_read_paths(struct boards *boards, int64_t at_ns);

/* A thread's last spans, and those that are open. False if its board has none. */
bool boards_read_spans(const struct boards *boards, size_t thread, int64_t at_ns,
                       struct spans *out);

/* Applies definitions, and journal frames, that the socket has not delivered. The journal is read
 * when a stream closes, so regions that are missing after that count as lost. */
int boards_read_definitions(struct boards *boards, int64_t now_ms);
int boards_read_journal(struct boards *boards, int64_t now_ms);

#endif
