/* A process's events, by number.
 *
 * Arrivals collect in an inbox and settle into sorted chunks. One that belongs in an older chunk
 * waits beside it until there are enough to merge, so that in any order an event is rewritten a few
 * times on average, and only a few chunks at once. A chunk that is stored gives up its
 * rows and keeps its digest. A call that needs such rows marks their chunks as wanted and returns
 * -EAGAIN: the store brings them, and the call is made again. Discard what it visited till then.
 * Old chunks give up their digests likewise; see bundles.h. */
#ifndef MODEL_EVENTS_EVENTS_H
#define MODEL_EVENTS_EVENTS_H

#include "daemon/model/events/arrivals.h"
#include "daemon/model/part.h"

struct events {
    struct chunk **chunks; /* in order, without overlap; the thinned ones first */
    size_t chunk_count, thinned_chunks, bundles;
    size_t thinned_members; /* thinned_chunks, with bundles counted as what they hold */
    size_t late_chunks;     /* those that have late events */
    uint64_t next_chunk_id;
    struct rollup *rollup; /* must hear of each chunk that comes or goes */

    uint64_t settled; /* distinct numbers in the chunks */
    uint64_t thinned; /* of those, how many can no longer be listed */
    uint64_t whole;   /* of those, how many are in chunks that keep their rows */
    uint64_t late;    /* waiting beside the chunks, and so not settled */
    uint64_t dropped; /* lost on the way */
    uint64_t skipped; /* left out by the client's sampling */
    uint64_t highest; /* of all that arrived or were skipped */

    bool is_plain;             /* nobody asks for its course, so it needs no arrivals */
    struct arrivals *arrivals; /* NULL while the numbers tell the order */
    uint64_t widest_step;      /* between numbers, of those that may be a leap */
    struct bytes unclaimed;    /* late events as they were saved, until their chunks are adopted */

    struct bytes inbox; /* in order of arrival */
    struct event inbox_last;
    size_t inbox_count, inbox_saved_bytes;
    uint64_t inbox_lowest;
    /* Kept while a fast client fills the inbox in order, which then becomes a chunk as it is. */
    struct digest *inbox_digest;

    struct bytes removed;  /* ids of saved chunks that the store should forget */
    uint64_t unsaved_from; /* no earlier chunk is unsaved */
    uint64_t loaded_from;  /* no earlier chunk has rows */
    bool unsaved;          /* some chunk is not saved */
    bool loaded;           /* some chunk may have rows to give up */
    bool in_use;           /* rows were needed since the store last cleared this */
    bool waiting;          /* some chunk is wanted */
    bool may_bundle;       /* chunks have come since events_bundle last did its work */
    uint8_t open_turns;    /* which waits until the store has counted this down */

    uint64_t wanted_from, wanted_to; /* while waiting: the wanted chunks start within these */
};

/* The program's own count. It leaves out the inbox, so call events_settle or a query first. A late
 * event that repeats a number counts until it is merged. */
static inline uint64_t events_count(const struct events *events)
{
    return events->settled + events->late + events->skipped;
}

extern const struct part events_part;

void events_free(struct events *events);
void events_add(struct events *events, const struct event_batch *batch);

/* So many were lost on the way. */
void events_lose(struct events *events, uint64_t count);

void events_drop_inbox_digest(struct events *events);

/* Empties the inbox into the chunks, or beside them. */
void events_sort_inbox(struct events *events);

/* Does that, and merges the late events if few chunks have any. Returns 0 or -EAGAIN. */
int events_settle(struct events *events);

/* Merges the late events of so many chunks from a place on. Returns 0 or -EAGAIN. */
int events_merge(struct events *events, size_t place, size_t count);

/* Merges those of the first few chunks that have any, or asks for their rows. */
void events_merge_some(struct events *events);

/* Reduces the oldest whole chunk to its digest. False if only the newest is left, or that one must
 * first be fetched. */
bool events_thin(struct events *events);

/* Gives up the rows of saved chunks, but for the newest and those that are due; unless they are
 * few and still being read. Call it only when saves are committed. */
void events_unload(struct events *events);

/* The place of the first chunk that ends at or after a number, or chunk_count. */
static inline size_t events_search(const struct events *events, uint64_t number)
{
    return chunk_search(events->chunks, events->chunk_count, number);
}

/* True if all that is left of its events is in memory; otherwise asks the store for its rows, or
 * for a bundle's members. */
bool events_require(struct events *events, struct chunk *chunk);
/* The store's answer. Takes the rows, unless that chunk has gone or has its own by now. */
void events_supply(struct events *events, uint64_t id, uint64_t first, struct bytes *rows);

/* Puts chunks in the place of `removed` others that hold the same events, and frees those. */
void events_exchange(struct events *events, size_t place, size_t removed,
                     struct chunk *const *chunks, size_t count);

/* Gives an event, as the store has it or not, to the chunk that it waits beside. */
void events_add_late(struct events *events, struct chunk *chunk, const struct event *event,
                     bool is_saved);

/* Merges thinned chunks until they are few enough, or asks for those that are bundled. */
void events_limit_thinned(struct events *events);
/* Then no more of them may be bundled, or they would never all be at hand. */
bool events_have_excess_thinned(const struct events *events);

/* Adds a chunk as the store kept it; in order of `first`. Returns 0 or -EBADMSG. */
int events_adopt(struct events *events, uint64_t id, bool thinned, struct reader digest);
/* After the last: gives the chunks their late events. */
void events_claim_late(struct events *events);

/* Queries. Each settles first, and may return -EAGAIN. Ranges include both ends. */

typedef void event_visitor(void *context, const struct event *event);

struct event_range {
    uint64_t from, to;
    event_visitor *visit; /* called in order of number; for events_list, may be NULL */
    void *context;
};

/* Visits up to `limit` events. Returns 1 and sets *next to the following one's number, or 0. */
int events_list(struct events *events, const struct event_range *range, size_t limit,
                uint64_t *next);

/* Visits at most `points` events that keep the shape of the range: the one with most rss in each
 * share of it, and from three points on the first and the last. The shares are about equal.
 * Over hundreds of chunks it leaves out late events. */
int events_outline(struct events *events, const struct event_range *range, size_t points);

/* The digest of the settled events from a number on: 0 for peaks and jumps, later for a leak. */
int events_digest(struct events *events, uint64_t from, struct digest *out);

/* The same, if the numbers follow time. Otherwise it returns 1 and gives the arrivals' digest,
 * with its places stretched over the events that sampling left out. */
int events_course(struct events *events, uint64_t from, struct digest *out);

#endif
