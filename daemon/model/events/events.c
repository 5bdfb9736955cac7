/* Taking events in: the inbox, settling, and thinning. */
#include "daemon/model/events/events.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "daemon/model/events/chunk.h"
#include "daemon/model/events/rollup.h"

enum {
    /* Stragglers make old chunks be rewritten, so they wait until the work is shared among many. */
    INBOX_PATIENT_EVENTS = 65536,
    /* Reached only while the store cannot bring the chunks that the inbox needs. */
    INBOX_MAX_EVENTS = 8 * INBOX_PATIENT_EVENTS,
    THINNED_MAX_CHUNKS = 2048,
    HOT_MAX_CHUNKS = 256,
    /* So many at once mark a client that will soon fill the inbox. */
    FAST_RUN_EVENTS = 16,
};

void events_free(struct events *events)
{
    for (size_t i = 0; i < events->chunk_count; i++)
        chunk_destroy(events->chunks[i]);
    free(events->chunks);
    rollup_free(events->rollup);
    bytes_free(&events->inbox);
    bytes_free(&events->removed);
    free(events->inbox_digest);
    *events = (struct events){0};
}

static bool inbox_is_due(const struct events *events)
{
    if (events->inbox_count % CHUNK_EVENTS != 0 || events->waiting)
        return false;
    size_t count = events->chunk_count;
    if (count < 2 || events->inbox_lowest >= events->chunks[count - 2]->first)
        return true;
    return events->inbox_count >= INBOX_PATIENT_EVENTS || events->inbox_count >= events->whole / 8;
}

static void empty_inbox(struct events *events)
{
    bytes_free(&events->inbox);
    free(events->inbox_digest);
    events->inbox_digest = NULL;
    events->inbox_last = (struct event){0};
    events->inbox_count = events->inbox_saved_bytes = 0;
}

/* What one pass over a run's numbers tells. */
struct span {
    uint64_t lowest, highest;
    bool rises;
};

static struct span span_of(const struct run *run)
{
    const uint64_t *numbers = run->numbers;
    size_t ordered = 1;
    while (ordered < run->count && numbers[ordered - 1] < numbers[ordered])
        ordered++;
    struct span span = {numbers[0], numbers[ordered - 1], ordered == run->count};
    for (size_t i = ordered; i < run->count; i++) {
        span.lowest = numbers[i] < span.lowest ? numbers[i] : span.lowest;
        span.highest = numbers[i] > span.highest ? numbers[i] : span.highest;
    }
    return span;
}

/* Whether the run rises, from past the warm-up and all that is held. */
static bool follows_on(const struct events *events, struct span span)
{
    uint64_t last = events->chunk_count ? events->chunks[events->chunk_count - 1]->last : 0;
    last = events->inbox_count ? events->inbox_last.number : last;
    return span.rises && span.lowest > last && span.lowest >= EVENTS_LEAK_FROM;
}

static void keep_inbox_digest(struct events *events, const struct run *run, struct span span,
                              bool is_fast)
{
    if (events->inbox_count == 0 && is_fast) {
        events->inbox_digest = alloc_resize(NULL, 1, sizeof(struct digest));
        events->inbox_digest->count = 0;
        bytes_reserve(&events->inbox, CHUNK_EVENTS * CHUNK_ROW_BYTES);
    }
    if (!events->inbox_digest)
        return;
    if (!follows_on(events, span)) {
        free(events->inbox_digest);
        events->inbox_digest = NULL;
        return;
    }
    digest_extend(events->inbox_digest, run);
}

static void seal_inbox(struct events *events)
{
    size_t place = events->chunk_count;
    events->chunks =
        alloc_extend(events->chunks, &events->chunk_count, place + 1, sizeof(struct chunk *));
    events->chunks[place] = chunk_create_encoded(events, events->inbox_digest, &events->inbox);
    events->settled += CHUNK_EVENTS;
    events->whole += CHUNK_EVENTS;
    empty_inbox(events);
}

/* For a run that ends where the inbox next reaches a multiple of a chunk, or before. */
static void add_to_inbox(struct events *events, const struct run *run, bool is_fast)
{
    struct span span = span_of(run);
    events->highest = span.highest > events->highest ? span.highest : events->highest;
    if (events->inbox_count >= INBOX_MAX_EVENTS &&
        (events->waiting || events_settle(events) != 0)) {
        events->dropped += run->count;
        return;
    }
    keep_inbox_digest(events, run, span, is_fast);
    if (events->inbox_count == 0 || span.lowest < events->inbox_lowest)
        events->inbox_lowest = span.lowest;
    run_encode(&events->inbox, &events->inbox_last, run);
    events->inbox_count += run->count;
    if (events->inbox_digest && events->inbox_count == CHUNK_EVENTS)
        seal_inbox(events);
    else if (inbox_is_due(events))
        events_settle(events);
}

void events_add(struct events *events, const struct run *run)
{
    struct run part;
    for (size_t done = 0; done < run->count; done += part.count) {
        size_t room = CHUNK_EVENTS - events->inbox_count % CHUNK_EVENTS;
        run_slice(&part, run, done, run->count - done < room ? run->count - done : room);
        add_to_inbox(events, &part, run->count >= FAST_RUN_EVENTS);
    }
}

/* Rows lie in order of arrival, so the address tells which of two equal numbers came later. */
static int compare_arrivals(const void *left, const void *right)
{
    const struct event *a = *(const struct event *const *)left;
    const struct event *b = *(const struct event *const *)right;
    if (a->number != b->number)
        return a->number < b->number ? -1 : 1;
    return (a > b) - (a < b);
}

static void sort_keeping_latest(struct event_rows *rows)
{
    size_t ordered = 1;
    while (ordered < rows->count && rows->list[ordered - 1]->number < rows->list[ordered]->number)
        ordered++;
    if (ordered >= rows->count)
        return;
    qsort(rows->list, rows->count, sizeof(struct event *), compare_arrivals);
    size_t kept = 0;
    for (size_t i = 0; i < rows->count; i++)
        if (i + 1 == rows->count || rows->list[i + 1]->number != rows->list[i]->number)
            rows->list[kept++] = rows->list[i];
    rows->count = kept;
}

/* Sorted arrivals that all go to one place in the list of chunks. */
struct batch {
    const struct event *const *list;
    size_t count;
    size_t place;
    bool joins; /* the chunk at that place; otherwise they make new ones there */
};

static struct batch next_batch(const struct events *events, const struct event *const *list,
                               size_t left)
{
    struct batch batch = {list, left, chunk_search(events, list[0]->number), true};
    if (batch.place < events->chunk_count) {
        uint64_t last = events->chunks[batch.place]->last;
        for (batch.count = 1; batch.count < left && list[batch.count]->number <= last;)
            batch.count++;
        return batch;
    }
    /* A few top up the last chunk. Many make their own, which spares rewriting it. */
    const struct chunk *newest = batch.place ? events->chunks[batch.place - 1] : NULL;
    batch.joins =
        newest && !newest->thinned && newest->rows.size > 0 && newest->count + left <= CHUNK_EVENTS;
    batch.place -= batch.joins;
    return batch;
}

/* Replaces `removed` chunks at a place with even shares of the events; returns how many it made. */
static size_t place_events(struct events *events, size_t place, size_t removed,
                           const struct event *const *list, size_t count)
{
    size_t pieces = (count + CHUNK_EVENTS - 1) / CHUNK_EVENTS;
    size_t after = events->chunk_count - place - removed;
    events->chunks = alloc_extend(events->chunks, &events->chunk_count, place + pieces + after,
                                  sizeof(struct chunk *));
    memmove(events->chunks + place + pieces, events->chunks + place + removed,
            after * sizeof(struct chunk *));
    for (size_t i = 0; i < pieces; i++) {
        size_t from = count * i / pieces;
        events->chunks[place + i] =
            chunk_create(events, list + from, count * (i + 1) / pieces - from);
    }
    events->settled += count;
    events->whole += count;
    return pieces;
}

static void place_around_warm_up(struct events *events, size_t place, size_t removed,
                                 const struct event *const *list, size_t count)
{
    size_t early = 0;
    while (early < count && list[early]->number < EVENTS_LEAK_FROM)
        early++;
    if (early > 0) {
        place += place_events(events, place, removed, list, early);
        removed = 0;
    }
    if (early < count)
        place_events(events, place, removed, list + early, count - early);
}

static void merge_batch(struct events *events, struct batch batch)
{
    struct chunk *chunk = events->chunks[batch.place];
    if (chunk->thinned) { /* no telling whether they are new or repeat what the digest holds */
        events->dropped += batch.count;
        return;
    }
    struct event_rows old = event_rows_decode(&chunk->rows, chunk->count);
    const struct event **merged =
        alloc_resize(NULL, old.count + batch.count, sizeof(struct event *));
    size_t count = 0;
    size_t kept = 0;
    for (size_t i = 0; i < batch.count; i++) {
        while (kept < old.count && old.list[kept]->number < batch.list[i]->number)
            merged[count++] = old.list[kept++];
        kept += kept < old.count && old.list[kept]->number == batch.list[i]->number;
        merged[count++] = batch.list[i];
    }
    while (kept < old.count)
        merged[count++] = old.list[kept++];

    events->settled -= chunk->count;
    events->whole -= chunk->count;
    chunk_retire(events, chunk);
    place_around_warm_up(events, batch.place, 1, merged, count);
    free(merged);
    event_rows_free(&old);
}

static bool require_targets(struct events *events, const struct event_rows *rows)
{
    bool ready = true;
    for (size_t done = 0; done < rows->count;) {
        struct batch batch = next_batch(events, rows->list + done, rows->count - done);
        struct chunk *target = batch.joins ? events->chunks[batch.place] : NULL;
        if (target && target->rows.size == 0)
            ready &= chunk_require(events, target);
        done += batch.count;
    }
    return ready;
}

int events_settle(struct events *events)
{
    if (events->inbox_count == 0)
        return 0;
    struct event_rows rows = event_rows_decode(&events->inbox, events->inbox_count);
    sort_keeping_latest(&rows);
    bool ready = require_targets(events, &rows);
    for (size_t done = 0; ready && done < rows.count;) {
        struct batch batch = next_batch(events, rows.list + done, rows.count - done);
        if (batch.joins)
            merge_batch(events, batch);
        else
            place_around_warm_up(events, batch.place, 0, batch.list, batch.count);
        done += batch.count;
    }
    event_rows_free(&rows);
    if (!ready)
        return -EAGAIN;
    empty_inbox(events);
    return 0;
}

static uint64_t hidden_events(const struct digest *digest)
{
    const struct event *landmarks[3];
    return digest->count - digest_landmarks(digest, landmarks);
}

/* Merges the two thinned neighbours that hold least, which keeps the remains evenly spaced. */
static void merge_thinned(struct events *events)
{
    struct chunk **chunks = events->chunks;
    size_t best = 0;
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i + 1 < events->thinned_chunks; i++) {
        bool apart =
            chunks[i]->first < EVENTS_LEAK_FROM && chunks[i + 1]->first >= EVENTS_LEAK_FROM;
        if (!apart && chunks[i]->count + chunks[i + 1]->count < least) {
            least = chunks[i]->count + chunks[i + 1]->count;
            best = i;
        }
    }
    struct digest digest;
    struct digest later;
    chunk_digest(chunks[best], &digest);
    chunk_digest(chunks[best + 1], &later);
    events->thinned -= hidden_events(&digest) + hidden_events(&later);
    digest_merge(&digest, &later);
    events->thinned += hidden_events(&digest);

    chunk_retire(events, chunks[best]);
    chunk_retire(events, chunks[best + 1]);
    chunks[best] = chunk_create_thinned(events, &digest);
    events->thinned_chunks--;
    events->chunk_count--;
    memmove(chunks + best + 1, chunks + best + 2,
            (events->chunk_count - best - 1) * sizeof(struct chunk *));
}

bool events_thin(struct events *events)
{
    if (events->thinned_chunks + 1 >= events->chunk_count)
        return false;
    struct chunk **oldest = &events->chunks[events->thinned_chunks++];
    struct digest digest;
    chunk_digest(*oldest, &digest);
    chunk_retire(events, *oldest);
    *oldest = chunk_create_thinned(events, &digest);
    events->whole -= digest.count;
    events->thinned += hidden_events(&digest);
    if (events->thinned_chunks > THINNED_MAX_CHUNKS)
        merge_thinned(events);
    return true;
}

void events_unload(struct events *events)
{
    bool is_hot = events->in_use && events->chunk_count - events->thinned_chunks <= HOT_MAX_CHUNKS;
    if (!events->loaded || events->waiting || is_hot)
        return;
    size_t from = chunk_search(events, events->loaded_from);
    events->loaded_from = UINT64_MAX;
    for (size_t i = events->chunk_count; i-- > from;) {
        struct chunk *chunk = events->chunks[i];
        if (chunk->saved && i + 1 < events->chunk_count)
            bytes_free(&chunk->rows);
        if (chunk->rows.size > 0)
            events->loaded_from = chunk->first;
    }
    events->loaded = events->unsaved;
}

int events_adopt(struct events *events, uint64_t id, bool thinned, struct reader digest)
{
    struct digest decoded;
    digest_decode(&digest, &decoded);
    size_t count = events->chunk_count;
    if (digest.failed || decoded.count == 0 ||
        (thinned ? events->thinned_chunks != count : decoded.count > CHUNK_EVENTS) ||
        (count > 0 && events->chunks[count - 1]->last >= decoded.first.number))
        return -EBADMSG;

    struct events scratch = {.next_chunk_id = id, .rollup = events->rollup};
    struct chunk *chunk = chunk_create_thinned(&scratch, &decoded);
    chunk->thinned = thinned;
    chunk->saved = true;
    events->chunks =
        alloc_extend(events->chunks, &events->chunk_count, count + 1, sizeof(struct chunk *));
    events->chunks[count] = chunk;
    events->settled += decoded.count;
    events->thinned_chunks += thinned;
    events->thinned += thinned ? hidden_events(&decoded) : 0;
    events->whole += thinned ? 0 : decoded.count;
    return 0;
}
