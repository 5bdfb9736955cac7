/* Taking events in: the inbox, settling, and thinning. */
#include "daemon/model/events/events.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "daemon/model/events/rollup.h"

enum {
    /* Stragglers make old chunks be rewritten, so they wait until the work is shared among many. */
    INBOX_PATIENT_EVENTS = 65536,
    /* Reached only while the store cannot bring the chunks that the inbox needs. */
    INBOX_MAX_EVENTS = 8 * INBOX_PATIENT_EVENTS,
    THINNED_MAX_CHUNKS = 2048,
    HOT_MAX_CHUNKS = 256,
    /* So many at once mark a client that will soon fill the inbox. */
    FAST_BATCH_EVENTS = 16,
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

static void note_rows(struct events *events, const struct chunk *chunk)
{
    if (chunk->first < events->loaded_from)
        events->loaded_from = chunk->first;
    events->loaded = true;
}

/* Counts a chunk that comes (1) or goes (-1). */
static void count_chunk(struct events *events, const struct chunk *chunk, int change)
{
    events->settled += (uint64_t)change * chunk->count;
    if (chunk->thinned) {
        events->thinned_chunks += (size_t)change;
        events->thinned += (uint64_t)change * (chunk->count - chunk->landmarks);
    } else {
        events->whole += (uint64_t)change * chunk->count;
    }
    rollup_outdate(events->rollup, chunk->first);
}

/* Puts a chunk in the place of `removed` others, which it frees and has the store forget. */
static void replace(struct events *events, size_t place, size_t removed, struct chunk *chunk)
{
    for (size_t i = place; i < place + removed; i++) {
        if (events->chunks[i]->saved)
            bytes_put(&events->removed, events->chunks[i]->id);
        count_chunk(events, events->chunks[i], -1);
        chunk_destroy(events->chunks[i]);
    }
    if (removed != 1) {
        events->chunks = alloc_grow(events->chunks, events->chunk_count, sizeof(struct chunk *));
        memmove(events->chunks + place + 1, events->chunks + place + removed,
                (events->chunk_count - place - removed) * sizeof(struct chunk *));
        events->chunk_count += 1 - removed;
    }
    events->chunks[place] = chunk;
    count_chunk(events, chunk, 1);
}

/* Likewise, for a chunk that the store has yet to see. */
static void enlist(struct events *events, size_t place, size_t removed, struct chunk *chunk)
{
    replace(events, place, removed, chunk);
    chunk->id = events->next_chunk_id++;
    if (!events->unsaved || chunk->first < events->unsaved_from)
        events->unsaved_from = chunk->first;
    events->unsaved = true;
    if (!chunk->thinned)
        note_rows(events, chunk);
}

bool events_require(struct events *events, struct chunk *chunk)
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

void events_supply(struct events *events, uint64_t id, uint64_t first, struct bytes *rows)
{
    size_t place = events_search(events, first);
    struct chunk *chunk = place < events->chunk_count ? events->chunks[place] : NULL;
    if (!chunk || chunk->id != id || chunk->rows.size > 0)
        return;
    chunk->rows = *rows;
    *rows = (struct bytes){0};
    chunk->wanted = false;
    note_rows(events, chunk);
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

/* What one pass over a batch's numbers tells. */
struct span {
    uint64_t lowest, highest;
    bool rises;
};

static struct span span_of(const struct event_batch *batch)
{
    const uint64_t *numbers = batch->numbers;
    size_t ordered = 1;
    while (ordered < batch->count && numbers[ordered - 1] < numbers[ordered])
        ordered++;
    struct span span = {numbers[0], numbers[ordered - 1], ordered == batch->count};
    for (size_t i = ordered; i < batch->count; i++) {
        span.lowest = numbers[i] < span.lowest ? numbers[i] : span.lowest;
        span.highest = numbers[i] > span.highest ? numbers[i] : span.highest;
    }
    return span;
}

/* Whether the batch rises, from past the warm-up and all that is held. */
static bool follows_on(const struct events *events, struct span span)
{
    uint64_t last = events->chunk_count ? events->chunks[events->chunk_count - 1]->last : 0;
    last = events->inbox_count ? events->inbox_last.number : last;
    return span.rises && span.lowest > last && span.lowest >= EVENTS_LEAK_FROM;
}

static void keep_inbox_digest(struct events *events, const struct event_batch *batch,
                              struct span span, bool is_fast)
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
    digest_extend(events->inbox_digest, batch);
}

/* For a batch that ends where the inbox next reaches a multiple of a chunk, or before. */
static void add_to_inbox(struct events *events, const struct event_batch *batch, bool is_fast)
{
    struct span span = span_of(batch);
    events->highest = span.highest > events->highest ? span.highest : events->highest;
    if (events->inbox_count >= INBOX_MAX_EVENTS &&
        (events->waiting || events_settle(events) != 0)) {
        events->dropped += batch->count;
        return;
    }
    keep_inbox_digest(events, batch, span, is_fast);
    if (events->inbox_count == 0 || span.lowest < events->inbox_lowest)
        events->inbox_lowest = span.lowest;
    batch_encode(&events->inbox, &events->inbox_last, batch);
    events->inbox_count += batch->count;
    if (events->inbox_digest && events->inbox_count == CHUNK_EVENTS) {
        enlist(events, events->chunk_count, 0,
               chunk_from_digest(events->inbox_digest, &events->inbox));
        empty_inbox(events);
    } else if (inbox_is_due(events)) {
        events_settle(events);
    }
}

void events_add(struct events *events, const struct event_batch *batch)
{
    struct event_batch part;
    for (size_t done = 0; done < batch->count; done += part.count) {
        size_t room = CHUNK_EVENTS - events->inbox_count % CHUNK_EVENTS;
        batch_slice(&part, batch, done, batch->count - done < room ? batch->count - done : room);
        add_to_inbox(events, &part, batch->count >= FAST_BATCH_EVENTS);
    }
}

/* Rows lie in order of arrival, so the address tells which of two equal numbers came later. */
static int compare_arrivals(const void *left, const void *right)
{
    const struct event *a = *(const struct event *const *)left;
    const struct event *b = *(const struct event *const *)right;
    return a->number != b->number ? COMPARE(a->number, b->number) : COMPARE(a, b);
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
struct group {
    const struct event *const *list;
    size_t count;
    size_t place;
    bool joins; /* the chunk at that place; otherwise they make new ones there */
};

static struct group next_group(const struct events *events, const struct event *const *list,
                               size_t left)
{
    struct group group = {list, left, events_search(events, list[0]->number), true};
    if (group.place < events->chunk_count) {
        uint64_t last = events->chunks[group.place]->last;
        for (group.count = 1; group.count < left && list[group.count]->number <= last;)
            group.count++;
        return group;
    }
    /* A few top up the last chunk. Many make their own, which spares rewriting it. */
    const struct chunk *newest = group.place ? events->chunks[group.place - 1] : NULL;
    group.joins =
        newest && !newest->thinned && newest->rows.size > 0 && newest->count + left <= CHUNK_EVENTS;
    group.place -= group.joins;
    return group;
}

/* Replaces `removed` chunks at a place with even shares of the events, the warm-up's apart. */
static void place_events(struct events *events, size_t place, size_t removed,
                         const struct event *const *list, size_t count)
{
    size_t early = 0;
    while (early < count && list[early]->number < EVENTS_LEAK_FROM)
        early++;
    for (size_t done = 0; done < count; removed = 0) {
        size_t left = (done < early ? early : count) - done;
        size_t share = left / ((left + CHUNK_EVENTS - 1) / CHUNK_EVENTS);
        enlist(events, place++, removed, chunk_from_events(list + done, share));
        done += share;
    }
}

static void merge_group(struct events *events, struct group group)
{
    struct chunk *chunk = events->chunks[group.place];
    if (chunk->thinned) { /* no telling whether they are new or repeat what the digest holds */
        events->dropped += group.count;
        return;
    }
    struct event_rows old = event_rows_decode(&chunk->rows, chunk->count);
    const struct event **merged =
        alloc_resize(NULL, old.count + group.count, sizeof(struct event *));
    size_t count = 0;
    size_t kept = 0;
    for (size_t i = 0; i < group.count; i++) {
        while (kept < old.count && old.list[kept]->number < group.list[i]->number)
            merged[count++] = old.list[kept++];
        kept += kept < old.count && old.list[kept]->number == group.list[i]->number;
        merged[count++] = group.list[i];
    }
    while (kept < old.count)
        merged[count++] = old.list[kept++];
    place_events(events, group.place, 1, merged, count);
    free(merged);
    event_rows_free(&old);
}

static bool require_targets(struct events *events, const struct event_rows *rows)
{
    bool ready = true;
    for (size_t done = 0; done < rows->count;) {
        struct group group = next_group(events, rows->list + done, rows->count - done);
        struct chunk *target = group.joins ? events->chunks[group.place] : NULL;
        if (target && target->rows.size == 0)
            ready &= events_require(events, target);
        done += group.count;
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
        struct group group = next_group(events, rows.list + done, rows.count - done);
        if (group.joins)
            merge_group(events, group);
        else
            place_events(events, group.place, 0, group.list, group.count);
        done += group.count;
    }
    event_rows_free(&rows);
    if (!ready)
        return -EAGAIN;
    empty_inbox(events);
    return 0;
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
    struct digest digest, later;
    chunk_digest(chunks[best], &digest);
    chunk_digest(chunks[best + 1], &later);
    digest_merge(&digest, &later);
    enlist(events, best, 2, chunk_from_digest(&digest, NULL));
}

bool events_thin(struct events *events)
{
    if (events->thinned_chunks + 1 >= events->chunk_count)
        return false;
    struct digest digest;
    chunk_digest(events->chunks[events->thinned_chunks], &digest);
    enlist(events, events->thinned_chunks, 1, chunk_from_digest(&digest, NULL));
    if (events->thinned_chunks > THINNED_MAX_CHUNKS)
        merge_thinned(events);
    return true;
}

void events_unload(struct events *events)
{
    bool is_hot = events->in_use && events->chunk_count - events->thinned_chunks <= HOT_MAX_CHUNKS;
    if (!events->loaded || events->waiting || is_hot)
        return;
    size_t from = events_search(events, events->loaded_from);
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

    struct chunk *chunk = chunk_from_digest(&decoded, NULL);
    chunk->id = id;
    chunk->thinned = thinned;
    chunk->saved = true;
    replace(events, count, 0, chunk);
    return 0;
}
