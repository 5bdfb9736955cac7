/* The list of chunks: settling, merging and thinning. */
#include "daemon/model/events/events.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "daemon/model/events/rollup.h"

enum {
    /* Chunks that are rewritten in one go, for a query or as a step of the last merge. */
    MERGE_CHUNKS = 64,
    /* Events that are rewritten for one inbox: more than any order needs on average. */
    MERGE_EVENTS = 2 * CHUNK_LATE_SHARE * CHUNK_EVENTS,
    /* Beyond their share. Reached only while the store cannot bring the rows that they need. */
    LATE_MAX_EVENTS = 1 << 22,
    THINNED_MAX_CHUNKS = 2048,
    THINNED_SPARE_CHUNKS = 128, /* so that bundles are not fetched for each one more */
    HOT_MAX_CHUNKS = 256,
};

void events_free(struct events *events)
{
    for (size_t i = 0; i < events->chunk_count; i++)
        chunk_destroy(events->chunks[i]);
    free(events->chunks);
    rollup_free(events->rollup);
    bytes_free(&events->inbox);
    bytes_free(&events->removed);
    bytes_free(&events->unclaimed);
    free(events->inbox_digest);
    free(events->arrivals);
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
    events->late += (uint64_t)change * chunk->late_count;
    events->late_chunks += (size_t)change * (chunk->late_count > 0);
    events->bundles += (size_t)change * (chunk->members > 0);
    if (chunk->thinned) {
        events->thinned_chunks += (size_t)change;
        events->thinned_members += (size_t)change * chunk_members(chunk);
        events->thinned += (uint64_t)change * (chunk->count - chunk->landmarks);
    } else {
        events->whole += (uint64_t)change * chunk->count;
    }
    rollup_outdate(events->rollup, chunk->first);
}

void events_exchange(struct events *events, size_t place, size_t removed,
                     struct chunk *const *chunks, size_t count)
{
    for (size_t i = place; i < place + removed; i++) {
        count_chunk(events, events->chunks[i], -1);
        chunk_destroy(events->chunks[i]);
    }
    size_t later = events->chunk_count - place - removed, total = place + count + later;
    events->chunks =
        alloc_extend(events->chunks, &events->chunk_count, total, sizeof(struct chunk *));
    if (count != removed)
        memmove(events->chunks + place + count, events->chunks + place + removed,
                later * sizeof(struct chunk *));
    events->chunk_count = total;
    for (size_t i = 0; i < count; i++) {
        events->chunks[place + i] = chunks[i];
        count_chunk(events, chunks[i], 1);
    }
    events->may_bundle = true;
}

/* Puts a new chunk in the place of `removed` others, which the store is to forget. */
static void enlist(struct events *events, size_t place, size_t removed, struct chunk *chunk)
{
    for (size_t i = place; i < place + removed; i++)
        if (events->chunks[i]->saved)
            bytes_put(&events->removed, events->chunks[i]->id);
    events_exchange(events, place, removed, &chunk, 1);
    chunk->id = events->next_chunk_id++;
    if (!events->unsaved || chunk->first < events->unsaved_from)
        events->unsaved_from = chunk->first;
    events->unsaved = true;
    if (!chunk->thinned)
        note_rows(events, chunk);
}

/* If not, it asks for them. */
static bool has_rows(struct events *events, struct chunk *chunk)
{
    if (!chunk->members && (chunk->thinned || chunk->rows.size > 0))
        return true;
    if (!events->waiting || chunk->first < events->wanted_from)
        events->wanted_from = chunk->first;
    if (!events->waiting || chunk->first > events->wanted_to)
        events->wanted_to = chunk->first;
    chunk->wanted = events->waiting = true;
    return false;
}

bool events_require(struct events *events, struct chunk *chunk)
{
    events->in_use = true;
    if (chunk->members)
        events->open_turns = FETCHED_TURNS;
    return has_rows(events, chunk);
}

void events_supply(struct events *events, uint64_t id, uint64_t first, struct bytes *rows)
{
    size_t place = events_search(events, first);
    struct chunk *chunk = place < events->chunk_count ? events->chunks[place] : NULL;
    if (!chunk || chunk->id != id || chunk->members || chunk->rows.size > 0)
        return;
    chunk->rows = *rows;
    *rows = (struct bytes){0};
    chunk->wanted = false;
    note_rows(events, chunk);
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

void events_add_late(struct events *events, struct chunk *chunk, const struct event *event,
                     bool is_saved)
{
    events->late_chunks += chunk->late_count == 0;
    events->late++;
    chunk_add_late(chunk, event);
    if (is_saved)
        chunk->late_saved_bytes = chunk->late.size;
}

/* The chunk has its rows. */
static void merge_late(struct events *events, size_t place)
{
    const struct chunk *chunk = events->chunks[place];
    struct event_rows old = event_rows_decode(&chunk->rows, chunk->count);
    struct event_rows late = chunk_late_rows(chunk);
    sort_keeping_latest(&late);
    const struct event **merged =
        alloc_resize(NULL, old.count + late.count, sizeof(struct event *));
    size_t count = 0;
    size_t kept = 0;
    for (size_t i = 0; i < late.count; i++) {
        while (kept < old.count && old.list[kept]->number < late.list[i]->number)
            merged[count++] = old.list[kept++];
        kept += kept < old.count && old.list[kept]->number == late.list[i]->number;
        merged[count++] = late.list[i];
    }
    while (kept < old.count)
        merged[count++] = old.list[kept++];
    place_events(events, place, 1, merged, count);
    free(merged);
    event_rows_free(&late);
    event_rows_free(&old);
}

/* Returns how many events it has rewritten. */
static size_t join_chunk(struct events *events, struct group group, bool may_merge)
{
    struct chunk *chunk = events->chunks[group.place];
    bool tops_up = group.list[0]->number > chunk->last;
    /* Of a thinned one there is no telling whether they are new or repeat what its digest holds. */
    if (chunk->thinned || (!tops_up && chunk->rows.size == 0 &&
                           events->late > LATE_MAX_EVENTS + events->whole / CHUNK_LATE_SHARE)) {
        events->dropped += group.count;
        return 0;
    }
    for (size_t i = 0; i < group.count; i++)
        events_add_late(events, chunk, group.list[i], false);
    bool is_due = chunk->members || chunk_is_due(chunk);
    if (!tops_up && !(is_due && has_rows(events, chunk) && may_merge))
        return 0;
    size_t rewritten = chunk->count + chunk->late_count;
    merge_late(events, group.place);
    return rewritten;
}

static void empty_inbox(struct events *events)
{
    bytes_free(&events->inbox);
    events_drop_inbox_digest(events);
    events->inbox_last = (struct event){0};
    events->inbox_count = events->inbox_saved_bytes = 0;
}

void events_sort_inbox(struct events *events)
{
    if (events->inbox_count == 0)
        return;
    if (events->inbox_digest && events->inbox_count == CHUNK_EVENTS) {
        enlist(events, events->chunk_count, 0,
               chunk_from_digest(events->inbox_digest, &events->inbox));
        empty_inbox(events);
        return;
    }
    struct event_rows rows = event_rows_decode(&events->inbox, events->inbox_count);
    sort_keeping_latest(&rows);
    for (size_t done = 0, rewritten = 0; done < rows.count;) {
        struct group group = next_group(events, rows.list + done, rows.count - done);
        if (group.joins)
            rewritten += join_chunk(events, group, rewritten < MERGE_EVENTS);
        else
            place_events(events, group.place, 0, group.list, group.count);
        done += group.count;
    }
    event_rows_free(&rows);
    empty_inbox(events);
}

/* Backwards, since a merge may split its chunk. */
int events_merge(struct events *events, size_t place, size_t count)
{
    int status = 0;
    for (size_t i = place + count; events->late > 0 && i-- > place;) {
        if (events->chunks[i]->late_count == 0)
            continue;
        if (events_require(events, events->chunks[i]))
            merge_late(events, i);
        else
            status = -EAGAIN;
    }
    return status;
}

void events_merge_some(struct events *events)
{
    size_t end = 0;
    for (size_t found = 0; end < events->chunk_count && found < MERGE_CHUNKS; end++)
        found += events->chunks[end]->late_count > 0;
    events_merge(events, 0, end);
}

int events_settle(struct events *events)
{
    events_sort_inbox(events);
    return events->late_chunks <= MERGE_CHUNKS ? events_merge(events, 0, events->chunk_count) : 0;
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

bool events_have_excess_thinned(const struct events *events)
{
    return events->thinned_members > THINNED_MAX_CHUNKS + THINNED_SPARE_CHUNKS;
}

void events_limit_thinned(struct events *events)
{
    if (events->thinned_members == events->thinned_chunks)
        while (events->thinned_chunks > THINNED_MAX_CHUNKS)
            merge_thinned(events);
    else if (events_have_excess_thinned(events))
        for (size_t i = 0; i < events->thinned_chunks; i++)
            has_rows(events, events->chunks[i]);
}

bool events_thin(struct events *events)
{
    if (events->thinned_chunks + 1 >= events->chunk_count)
        return false;
    if (events->inbox_count > 0 &&
        events->inbox_lowest <= events->chunks[events->thinned_chunks]->last)
        events_sort_inbox(events);
    if (events->chunks[events->thinned_chunks]->late_count > 0)
        events_merge_some(events); /* the next are likely to have some too */
    struct chunk *oldest = events->chunks[events->thinned_chunks];
    if ((oldest->members && !has_rows(events, oldest)) || oldest->late_count > 0)
        return false;
    struct digest digest;
    chunk_digest(events->chunks[events->thinned_chunks], &digest);
    enlist(events, events->thinned_chunks, 1, chunk_from_digest(&digest, NULL));
    events_limit_thinned(events);
    return true;
}

void events_unload(struct events *events)
{
    if (events->inbox_digest) { /* the burst may be over; if not, one chunk takes longer */
        events_drop_inbox_digest(events);
        bytes_trim(&events->inbox);
    }
    bool is_hot = events->in_use && events->bundles == 0 &&
                  events->chunk_count - events->thinned_chunks <= HOT_MAX_CHUNKS;
    if (!events->loaded || is_hot)
        return;
    size_t from = events_search(events, events->loaded_from);
    events->loaded_from = UINT64_MAX;
    for (size_t i = events->chunk_count; i-- > from;) {
        struct chunk *chunk = events->chunks[i];
        if (chunk->saved && i + 1 < events->chunk_count && !chunk_is_due(chunk))
            bytes_free(&chunk->rows);
        if (chunk->rows.size > 0)
            events->loaded_from = chunk->first;
    }
    events->loaded = events->unsaved;
}

int events_adopt(struct events *events, uint64_t id, bool thinned, struct reader digest)
{
    size_t count = events->chunk_count;
    struct chunk *chunk = chunk_from_stored(id, thinned, digest);
    if (!chunk)
        return -EBADMSG;
    if ((thinned && events->thinned_chunks != count) ||
        (count > 0 && events->chunks[count - 1]->last >= chunk->first)) {
        chunk_destroy(chunk);
        return -EBADMSG;
    }
    events_exchange(events, count, 0, &chunk, 1);
    return 0;
}

/* A chunk that has been merged since has a higher id. They may have waited beside a bundle, whose
 * id is its members' highest. */
void events_claim_late(struct events *events)
{
    struct reader in = reader_of(events->unclaimed.data, events->unclaimed.size);
    while (reader_more(&in)) {
        reader_get(&in); /* the chunk's first number, which each event implies */
        uint64_t id = reader_get(&in);
        for (struct reader late = reader_blob(&in); reader_more(&late);) {
            struct event event = {0};
            size_t place = events_search(events, event_decode(&late, &event)->number);
            struct chunk *chunk = place < events->chunk_count ? events->chunks[place] : NULL;
            if (chunk && chunk->id <= id && !chunk->thinned)
                events_add_late(events, chunk, &event, true);
        }
    }
    bytes_free(&events->unclaimed);
}
