/* Taking events in. */
#include <stdlib.h>

#include "common/alloc.h"
#include "daemon/model/events/events.h"

/* So many at once mark a client that will soon fill the inbox. */
enum { FAST_BATCH_EVENTS = 16 };

/* Fewer numbers have no pace to leap from, and give no fit either. */
enum { PACE_EVENTS = 10 };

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

/* Of events that came in order; 0 if there are none. */
static uint64_t last_held(const struct events *events)
{
    if (events->inbox_count > 0)
        return events->inbox_last.number;
    return events->chunk_count ? events->chunks[events->chunk_count - 1]->last : 0;
}

/* Whether the numbers still count the work: none falls, and none leaps further than all the
 * others have gone, as at the start of another run's events. */
static bool keeps_pace(struct events *events, const struct event_batch *batch, struct span span)
{
    uint64_t held = events->settled + events->inbox_count;
    uint64_t first = events->inbox_count ? events->inbox_lowest : batch->numbers[0];
    first = events->chunk_count ? events->chunks[0]->first : first;
    uint64_t last = held ? last_held(events) : first;
    if (held >= PACE_EVENTS && span.rises && span.lowest > last &&
        span.highest - last <= last - first)
        return true;
    for (size_t i = 0; i < batch->count; last = batch->numbers[i++]) {
        uint64_t step = batch->numbers[i] - last;
        uint64_t widest = events->widest_step =
            step > events->widest_step ? step : events->widest_step;
        bool leaps = widest > EVENTS_LEAK_FROM + events->dropped &&
                     widest > batch->numbers[i] - first - widest;
        if (batch->numbers[i] < last || (leaps && held + i + 1 >= PACE_EVENTS))
            return false;
    }
    return true;
}

static void note_arrivals(struct events *events, const struct event_batch *batch, struct span span)
{
    if (events->is_plain || (!events->arrivals && keeps_pace(events, batch, span)))
        return;
    if (!events->arrivals) {
        struct digest all = {0}, later = {0};
        /* Only events from before a restart can be out of reach, and the rest will do. */
        if (events_digest(events, 0, &all) != 0 ||
            events_digest(events, EVENTS_LEAK_FROM, &later) != 0)
            all.count = 0;
        events->arrivals = arrivals_create(&all, &later);
    }
    arrivals_add(events->arrivals, batch);
}

/* Whether the batch rises, from past the warm-up and all that is held. */
static bool follows_on(const struct events *events, struct span span)
{
    return span.rises && span.lowest > last_held(events) && span.lowest >= EVENTS_LEAK_FROM;
}

void events_drop_inbox_digest(struct events *events)
{
    free(events->inbox_digest);
    events->inbox_digest = NULL;
}

static void keep_inbox_digest(struct events *events, const struct event_batch *batch,
                              struct span span, bool is_fast)
{
    if (events->inbox_count == 0 && is_fast) {
        events->inbox_digest = alloc_resize(NULL, 1, sizeof(struct digest));
        events->inbox_digest->count = 0;
        bytes_reserve(&events->inbox, CHUNK_EVENTS * CHUNK_ROW_BYTES);
    }
    if (events->inbox_digest && follows_on(events, span))
        digest_extend(events->inbox_digest, batch);
    else
        events_drop_inbox_digest(events);
}

/* For a batch that ends where the inbox next reaches a multiple of a chunk, or before. */
static void add_to_inbox(struct events *events, const struct event_batch *batch, bool is_fast)
{
    struct span span = span_of(batch);
    events->highest = span.highest > events->highest ? span.highest : events->highest;
    note_arrivals(events, batch, span);
    keep_inbox_digest(events, batch, span, is_fast);
    if (events->inbox_count == 0 || span.lowest < events->inbox_lowest)
        events->inbox_lowest = span.lowest;
    batch_encode(&events->inbox, &events->inbox_last, batch);
    events->inbox_count += batch->count;
    /* Those that a thinned chunk turns away are counted at once, and not by some query. */
    size_t thinned = events->thinned_chunks;
    if (events->inbox_count % CHUNK_EVENTS == 0 ||
        (thinned > 0 && span.lowest <= events->chunks[thinned - 1]->last))
        events_sort_inbox(events);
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

void events_lose(struct events *events, uint64_t count)
{
    events->dropped += count;
    if (events->arrivals)
        events->arrivals->next_place += count;
}
