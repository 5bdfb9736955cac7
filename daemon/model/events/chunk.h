/* Making and reading single chunks; for the files that implement events.h. */
#ifndef MODEL_EVENTS_CHUNK_H
#define MODEL_EVENTS_CHUNK_H

#include "daemon/model/events/events.h"

/* Decoded events, and pointers to them that can be sorted and merged without moving them. */
struct event_rows {
    struct event *storage;
    const struct event **list;
    size_t count;
};

/* Decodes up to `most` events. */
struct event_rows event_rows_decode(const struct bytes *encoded, size_t most);
void event_rows_free(struct event_rows *rows);

/* `sorted` has distinct numbers, and at least one. */
struct chunk *chunk_create(struct events *events, const struct event *const *sorted, size_t count);
/* Takes the rows. */
struct chunk *chunk_create_encoded(struct events *events, const struct digest *digest,
                                   struct bytes *rows);
struct chunk *chunk_create_thinned(struct events *events, const struct digest *digest);

/* For a chunk that has none in memory. */
void chunk_take_rows(struct events *events, struct chunk *chunk, struct bytes *rows);

/* Frees a chunk that has left the list, and has the store forget it. */
void chunk_retire(struct events *events, struct chunk *chunk);
void chunk_destroy(struct chunk *chunk);

void chunk_digest(const struct chunk *chunk, struct digest *out);

/* The first, the largest and the last event, without repeats; returns how many. */
size_t digest_landmarks(const struct digest *digest, const struct event *out[3]);

/* True if all that is left of its events is in memory; otherwise asks the store for the rows. */
bool chunk_require(struct events *events, struct chunk *chunk);

/* The index of the first chunk that ends at or after a number, or chunk_count. */
size_t chunk_search(const struct events *events, uint64_t number);

#endif
