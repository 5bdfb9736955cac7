#include "daemon/model/events/chunk.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "daemon/model/events/rollup.h"

struct event_rows event_rows_decode(const struct bytes *encoded, size_t most)
{
    struct event_rows rows = {
        .storage = alloc_resize(NULL, most, sizeof(struct event)),
        .list = alloc_resize(NULL, most, sizeof(struct event *)),
    };
    struct reader in = reader_of(encoded->data, encoded->size);
    struct event previous = {0};
    struct run run;
    struct run_room room;
    while (run_decode(&in, &previous, &run, &room)) {
        for (size_t i = 0; i < run.count && rows.count < most; i++, rows.count++) {
            run_event(&run, i, &rows.storage[rows.count]);
            rows.list[rows.count] = &rows.storage[rows.count];
        }
    }
    return rows;
}

void event_rows_free(struct event_rows *rows)
{
    free(rows->storage);
    free(rows->list);
    *rows = (struct event_rows){0};
}

static struct chunk *chunk_from_digest(struct events *events, const struct digest *digest)
{
    struct bytes encoded = {0};
    digest_encode(&encoded, digest);
    struct chunk *chunk = alloc_zeroed(1, sizeof *chunk + encoded.size);
    chunk->digest = (struct bytes){memcpy(chunk + 1, encoded.data, encoded.size), encoded.size, 0};
    bytes_free(&encoded);
    chunk->id = events->next_chunk_id++;
    chunk->first = digest->first.number;
    chunk->last = digest->last.number;
    chunk->count = digest->count;
    chunk->largest_kb =
        event_has(&digest->largest, EVENT_RSS_KB) ? digest->largest.value[EVENT_RSS_KB] : INT64_MIN;
    rollup_outdate(events->rollup, chunk->first);
    events->unsaved_from = events->unsaved && events->unsaved_from < chunk->first
                               ? events->unsaved_from
                               : chunk->first;
    events->unsaved = true;
    return chunk;
}

void chunk_take_rows(struct events *events, struct chunk *chunk, struct bytes *rows)
{
    chunk->rows = *rows;
    *rows = (struct bytes){0};
    if (chunk->first < events->loaded_from)
        events->loaded_from = chunk->first;
    events->loaded = true;
}

struct chunk *chunk_create_encoded(struct events *events, const struct digest *digest,
                                   struct bytes *rows)
{
    struct chunk *chunk = chunk_from_digest(events, digest);
    bytes_trim(rows);
    chunk_take_rows(events, chunk, rows);
    return chunk;
}

struct chunk *chunk_create(struct events *events, const struct event *const *sorted, size_t count)
{
    assert(count > 0);
    struct digest digest;
    struct bytes rows = {0};
    struct event previous = {0};
    struct run run;
    struct run_room room;
    digest.count = 0;
    bytes_reserve(&rows, count * CHUNK_ROW_BYTES);
    for (size_t done = 0; done < count; done += run.count) {
        run_gather(&run, &room, sorted + done, count - done);
        digest_extend(&digest, &run);
        run_encode(&rows, &previous, &run);
    }
    return chunk_create_encoded(events, &digest, &rows);
}

struct chunk *chunk_create_thinned(struct events *events, const struct digest *digest)
{
    struct chunk *chunk = chunk_from_digest(events, digest);
    chunk->thinned = true;
    return chunk;
}

void chunk_destroy(struct chunk *chunk)
{
    bytes_free(&chunk->rows);
    free(chunk);
}

void chunk_retire(struct events *events, struct chunk *chunk)
{
    if (chunk->saved)
        bytes_put(&events->removed, chunk->id);
    rollup_outdate(events->rollup, chunk->first);
    chunk_destroy(chunk);
}

void chunk_digest(const struct chunk *chunk, struct digest *out)
{
    struct reader in = reader_of(chunk->digest.data, chunk->digest.size);
    digest_decode(&in, out);
}

size_t digest_landmarks(const struct digest *digest, const struct event *out[3])
{
    size_t count = 1;
    out[0] = &digest->first;
    if (digest->largest.number != out[count - 1]->number)
        out[count++] = &digest->largest;
    if (digest->last.number != out[count - 1]->number)
        out[count++] = &digest->last;
    return count;
}

bool chunk_require(struct events *events, struct chunk *chunk)
{
    events->in_use = true;
    if (chunk->thinned || chunk->rows.size > 0)
        return true;
    if (!events->waiting || chunk->first < events->wanted_from)
        events->wanted_from = chunk->first;
    if (!events->waiting || chunk->first > events->wanted_to)
        events->wanted_to = chunk->first;
    chunk->wanted = events->waiting = true;
    return false;
}

size_t chunk_search(const struct events *events, uint64_t number)
{
    size_t low = 0;
    size_t high = events->chunk_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (events->chunks[middle]->last < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
