/* Queries that go through the tree of digests, against a plain walk over every chunk. */
#include <math.h>

#include "daemon/model/events/chunk.h"
#include "daemon/model/events/rollup.h"
#include "tests/unit/daemon/support.h"

enum { MAX_POINTS = 40 };

static struct events events, adopted;

static int tear_down(void **state)
{
    (void)state;
    events_free(&events);
    events_free(&adopted);
    return 0;
}

/* Few different sizes, so that there are ties, and some events without one. */
static void add(uint64_t number)
{
    struct event event = {number,
                          BIT(EVENT_TIME_MS) | (random_below(9) ? BIT(EVENT_RSS_KB) : 0),
                          {[EVENT_RSS_KB] = (int64_t)random_below(BIT(random_below(14)))}};
    struct event_batch batch = batch_of(&event);
    events_add(&events, &batch);
}

static void check_digest(struct events *subject, size_t from)
{
    struct digest plain = {0}, quick = {0}, one;
    for (size_t i = from; i < subject->chunk_count; i++) {
        chunk_digest(subject->chunks[i], &one);
        digest_merge(&plain, &one);
    }
    rollup_merge(rollup_mend(&subject->rollup, subject->chunks, subject->chunk_count), from,
                 &quick);
    assert_int_equal(quick.count, plain.count);
    assert_int_equal(quick.first.number, plain.first.number);
    assert_int_equal(quick.last.number, plain.last.number);
    assert_int_equal(quick.largest.number, plain.largest.number);
    assert_int_equal(quick.jump_count, plain.jump_count);
    assert_memory_equal(quick.jumps, plain.jumps, plain.jump_count * sizeof(struct jump));
    if (!(plain.present & BIT(EVENT_RSS_KB)))
        return;
    const struct trend *got = &quick.trend[EVENT_RSS_KB], *wanted = &plain.trend[EVENT_RSS_KB];
    assert_int_equal(quick.peak[EVENT_RSS_KB], plain.peak[EVENT_RSS_KB]);
    assert_near(got->xx, wanted->xx, 1e-9 * wanted->xx);
    assert_near(got->xy, wanted->xy, 1e-9 * sqrt(wanted->xx * wanted->yy));
}

struct numbers {
    uint64_t list[MAX_POINTS];
    size_t count;
};

static void note(void *context, const struct event *event)
{
    struct numbers *numbers = context;
    assert_true(numbers->count < MAX_POINTS);
    numbers->list[numbers->count++] = event->number;
}

/* The ends, and between them the largest landmark of each share. Those of a narrow chunk all count
 * at its start, rounded down. */
static struct numbers plain_outline(size_t from, size_t last, size_t points)
{
    uint64_t low = events.chunks[from]->first, high = events.chunks[last]->last;
    struct event best[MAX_POINTS] = {0}; /* a share without one has no fields */
    uint64_t half_share = (high - low) / (points - 2) / 2, grain = 1, place = low;
    while (grain <= half_share / 2)
        grain *= 2;
    for (size_t i = from; i <= last; i++) {
        struct digest digest;
        const struct event *marks[3];
        const struct chunk *chunk = events.chunks[i];
        bool is_narrow = i != from && i != last && chunk->last - chunk->first < half_share;
        chunk_digest(chunk, &digest);
        for (size_t m = 0, count = digest_landmarks(&digest, marks); m < count; m++) {
            uint64_t number = marks[m]->number;
            uint64_t own = is_narrow ? chunk->first / grain * grain : number;
            place = own > place ? own : place;
            struct event *held = &best[(unsigned __int128)(place - low) * (points - 2) /
                                       ((unsigned __int128)(high - low) + 1)];
            if (number != low && number != high &&
                (!held->present || event_is_larger(marks[m], held)))
                *held = *marks[m];
        }
    }
    struct numbers numbers = {{low}, 1};
    for (size_t i = 0; i < points - 2; i++)
        if (best[i].present)
            note(&numbers, &best[i]);
    numbers.list[numbers.count++] = high;
    return numbers;
}

static void check_outline(void)
{
    size_t points = 3 + random_below(MAX_POINTS - 2);
    size_t from = random_below(events.chunk_count / 2 + 1);
    size_t last = events.chunk_count - 1 - random_below(events.chunk_count / 2 + 1);
    if (last <= from + points)
        return;
    struct numbers quick = {0}, plain = plain_outline(from, last, points);
    struct event_range range = {events.chunks[from]->first, events.chunks[last]->last, note,
                                &quick};
    assert_int_equal(events_outline(&events, &range, points), 0);
    assert_memory_equal(&quick, &plain, sizeof plain);
}

/* As a job that is read back, which must round just as the live one does. */
static void check_adopted(void)
{
    for (size_t i = 0; i < events.chunk_count; i++) {
        const struct chunk *chunk = events.chunks[i];
        struct reader digest = reader_of(chunk->digest.data, chunk->digest.size);
        assert_int_equal(events_adopt(&adopted, chunk->id, chunk->thinned, digest), 0);
        if (random_below(50) == 0)
            check_digest(&adopted, 0);
    }
    struct digest live, stored;
    assert_int_equal(events_digest(&events, 0, &live), 0);
    assert_int_equal(events_digest(&adopted, 0, &stored), 0);
    assert_memory_equal(&live.trend[EVENT_RSS_KB], &stored.trend[EVENT_RSS_KB],
                        sizeof(struct trend));
}

static void check_queries(void)
{
    assert_int_equal(events_settle(&events), 0);
    check_digest(&events, random_below(2) ? 0 : random_below(events.chunk_count + 1));
    check_outline();
}

TEST(the_tree_follows_chunks_that_are_added_rewritten_and_thinned)
{
    for (uint64_t seed = 0; seed < 6; seed++) {
        random_seed(seed);
        uint64_t start = seed % 2 ? UINT64_MAX / 2 - 50000 : 20000;
        uint64_t next = start;
        for (int round = 0; round < 250; round++) {
            next += random_below(8) ? 0 : random_below(BIT(random_below(8 * seed + 1)));
            for (uint64_t left = random_below(800); left > 0; left--)
                add(next += 1 + random_below(2));
            for (uint64_t left = random_below(3); left > 0; left--)
                add(next - random_below(next - start + 20000));
            if (seed >= 3 && random_below(3) == 0)
                events_thin(&events);
            if (random_below(3) > 0)
                check_queries();
        }
        check_queries();
        assert_true(events.chunk_count > 150);
        check_adopted();
        tear_down(NULL);
    }
}

TEST(the_tree_follows_thinned_chunks_that_merge)
{
    random_seed(1);
    size_t merges = 0;
    for (uint64_t number = 0; merges < 200; number += 1 + random_below(100)) {
        add(number);
        assert_int_equal(events_settle(&events), 0);
        size_t before = events.chunk_count;
        bytes_free(&events.chunks[before - 1]->rows); /* so that the next event has its own chunk */
        events_thin(&events);
        merges += before - events.chunk_count;
        if (merges > 0 && random_below(4) == 0)
            check_digest(&events, random_below(3));
    }
    check_adopted();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(the_tree_follows_chunks_that_are_added_rewritten_and_thinned,
                                  tear_down),
        cmocka_unit_test_teardown(the_tree_follows_thinned_chunks_that_merge, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
