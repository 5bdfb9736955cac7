#include <errno.h>
#include <math.h>
#include <string.h>

#include "daemon/model/events/chunk.h"
#include "tests/unit/daemon/support.h"

enum { NUMBERS = 6000, MAX_CHUNK_IDS = 40000 };

static struct events events;
static int64_t truth_kb[NUMBERS]; /* 0: no such event */
static struct bytes disk[MAX_CHUNK_IDS];

static int tear_down(void **state)
{
    (void)state;
    events_free(&events);
    memset(truth_kb, 0, sizeof truth_kb);
    for (size_t i = 0; i < MAX_CHUNK_IDS; i++)
        bytes_free(&disk[i]);
    return 0;
}

static void add(uint64_t number, int64_t rss_kb)
{
    struct event event = {
        number, BIT(EVENT_TIME_MS) | BIT(EVENT_RSS_KB), {[EVENT_RSS_KB] = rss_kb}};
    struct event_batch batch = batch_of(&event);
    events_add(&events, &batch);
}

/* These two do the store's part. */
static void commit(void)
{
    for (size_t i = 0; i < events.chunk_count; i++) {
        struct chunk *chunk = events.chunks[i];
        assert_true(chunk->id < MAX_CHUNK_IDS);
        assert_true(chunk->saved || (events.unsaved && chunk->last >= events.unsaved_from));
        if (!chunk->saved)
            bytes_append(&disk[chunk->id], chunk->rows.data, chunk->rows.size);
        chunk->saved = true;
    }
    events.unsaved = false;
    events_unload(&events);
    for (size_t i = 0; !events.in_use && i + 1 < events.chunk_count; i++)
        assert_true(events.chunks[i]->rows.size == 0 || chunk_is_due(events.chunks[i]));
    events.in_use = false;
}

static bool fetched(int status)
{
    assert_true(status != -EAGAIN || events.waiting);
    for (size_t i = 0; i < events.chunk_count; i++) {
        struct chunk *chunk = events.chunks[i];
        if (chunk->wanted) {
            assert_in_range(chunk->first, events.wanted_from, events.wanted_to);
            struct bytes rows = {0};
            bytes_append(&rows, disk[chunk->id].data, disk[chunk->id].size);
            events_supply(&events, chunk->id, chunk->first, &rows);
        }
        chunk->wanted = false;
    }
    events.waiting = false;
    return status == -EAGAIN;
}

struct seen {
    size_t count;
    uint64_t first, last;
    int64_t peak_kb;
};

static void check_event(void *context, const struct event *event)
{
    struct seen *seen = context;
    assert_true(seen->count == 0 || event->number > seen->last);
    assert_int_equal(event->value[EVENT_RSS_KB], truth_kb[event->number]);
    seen->first = seen->count++ ? seen->first : event->number;
    seen->last = event->number;
    seen->peak_kb = max_i64(seen->peak_kb, event->value[EVENT_RSS_KB]);
}

static struct seen truth_in(uint64_t from, uint64_t to)
{
    struct seen seen = {0};
    for (uint64_t n = from; n <= to && n < NUMBERS; n++)
        if (truth_kb[n])
            check_event(&seen, &(struct event){n, 0, {[EVENT_RSS_KB] = truth_kb[n]}});
    return seen;
}

static void check_pages_and_outline(uint64_t from, uint64_t to)
{
    struct seen truth = truth_in(from, to);
    struct seen seen = {0};
    struct event_range range = {from, to, check_event, &seen};
    for (int more = 1; more != 0;) {
        uint64_t next = 0;
        more = events_list(&events, &range, 1 + random_below(900), &next);
        range.from = fetched(more) ? range.from : next;
    }
    assert_int_equal(seen.count, truth.count);

    size_t points = 3 + random_below(BIT(random_below(10)));
    commit();
    seen = (struct seen){0};
    while (fetched(
        events_outline(&events, &(struct event_range){from, to, check_event, &seen}, points)))
        seen = (struct seen){0};
    assert_true(seen.count <= points && seen.first == truth.first && seen.last == truth.last);
    assert_int_equal(seen.peak_kb, truth.peak_kb);
}

static void check_digest(uint64_t from)
{
    double n = 0, x = 0, y = 0, xx = 0, xy = 0;
    int64_t previous_kb = 0, jump_kb = 0;
    for (uint64_t i = from; i < NUMBERS; i++) {
        double kb = (double)truth_kb[i];
        if (!truth_kb[i])
            continue;
        n++, x += (double)i, y += kb, xx += (double)(i * i), xy += (double)i * kb;
        jump_kb = previous_kb ? max_i64(jump_kb, truth_kb[i] - previous_kb) : 0;
        previous_kb = truth_kb[i];
    }
    struct digest digest;
    while (fetched(events_digest(&events, from, &digest)))
        continue;
    assert_int_equal(digest.count, (uint64_t)n);
    assert_int_equal(digest.peak[EVENT_RSS_KB], truth_in(from, NUMBERS).peak_kb);
    assert_int_equal(digest.jumps[0].rss_kb, jump_kb);
    assert_near(trend_slope(&digest.trend[EVENT_RSS_KB]), (n * xy - x * y) / (n * xx - x * x),
                1e-6);
}

TEST(runs_read_like_single_events)
{
    static struct batch_room room;
    for (uint64_t seed = 0; seed < 12; seed++) {
        random_seed(seed);
        for (uint64_t next = 0; next < NUMBERS;) {
            struct event_batch batch;
            batch_start(&batch, &room, BIT(EVENT_TIME_MS) | BIT(EVENT_RSS_KB));
            for (size_t most = 1 + random_below(BATCH_EVENTS);
                 batch.count < most && next < NUMBERS;) {
                bool strays = seed % 2 && random_below(1500) == 0;
                uint64_t number = strays ? random_below(next + 1) : next++;
                truth_kb[number] = 1 + 3 * (int64_t)number + (int64_t)random_below(5000);
                batch_append(
                    &batch,
                    &(struct event){number, batch.present, {[EVENT_RSS_KB] = truth_kb[number]}});
            }
            events_add(&events, &batch);
            if (random_below(10) == 0)
                commit();
            if (random_below(20) == 0)
                fetched(events_settle(&events));
        }
        check_pages_and_outline(0, UINT64_MAX);
        check_digest(0);
        check_digest(EVENTS_LEAK_FROM);
        assert_int_equal(events.settled, NUMBERS);
        tear_down(NULL);
    }
}

TEST(any_order_with_repeats_reads_like_a_sorted_array)
{
    for (uint64_t seed = 0; seed < 12; seed++) {
        random_seed(seed);
        for (uint64_t i = 0; i < NUMBERS; i++) {
            uint64_t orders[] = {i, NUMBERS - 1 - i, random_below(NUMBERS),
                                 i - random_below(i < 8 ? i + 1 : 8)};
            uint64_t number = orders[seed % 4];
            truth_kb[number] = 1 + 3 * (int64_t)number + (int64_t)random_below(5000);
            add(number, truth_kb[number]);
            if (random_below(300) == 0)
                commit();
            if (random_below(700) == 0)
                check_pages_and_outline(random_below(NUMBERS), random_below(NUMBERS));
        }
        check_pages_and_outline(0, UINT64_MAX);
        check_digest(0);
        check_digest(EVENTS_LEAK_FROM);
        check_digest(random_below(NUMBERS / 2));
        assert_int_equal(events_count(&events), truth_in(0, NUMBERS).count);
        tear_down(NULL);
    }
}

static void check_next(void *next, const struct event *event)
{
    assert_int_equal(event->number, (*(uint64_t *)next)++);
}

TEST(scattered_numbers_are_rewritten_a_few_times_and_a_few_at_once)
{
    enum { COUNT = 1 << 18, PRIME = 100003 };
    uint64_t most_at_once = 0;
    for (uint64_t i = 0; i < COUNT; i++) {
        uint64_t before = events.next_chunk_id;
        add(i * PRIME % COUNT, 5 * (int64_t)i);
        if (i % 20000 == 19999) {
            struct digest digest;
            commit();
            while (fetched(events_course(&events, EVENTS_LEAK_FROM, &digest)))
                continue;
            assert_near(trend_slope(&digest.trend[EVENT_RSS_KB]), 5, 1e-9);
        } else if (events.next_chunk_id - before > most_at_once) {
            most_at_once = events.next_chunk_id - before;
        }
        if (i % 2000 == 0 && events.waiting)
            fetched(0);
    }
    assert_in_range(most_at_once, 1, 64);
    assert_true(events.next_chunk_id < 16 * COUNT / CHUNK_EVENTS && events.late_chunks > 64);
    uint64_t next = 0;
    struct event_range page = {0, UINT64_MAX, check_next, &next};
    for (int more = 1; more != 0;)
        fetched(more = events_list(&events, &page, 5000, &page.from));
    assert_int_equal(next, COUNT);
    assert_int_equal(events.late, 0);
}

TEST(thinning_keeps_count_peak_slope_and_jumps)
{
    random_seed(5);
    for (uint64_t i = 0; i < NUMBERS; i++) {
        truth_kb[i] = 1000 + 7 * (int64_t)i + (int64_t)random_below(50) + (i == 700 ? 90000 : 0);
        add(i, truth_kb[i]);
    }
    assert_int_equal(events_settle(&events), 0);
    while (events_thin(&events))
        continue;
    check_digest(0);
    check_digest(EVENTS_LEAK_FROM);

    struct seen seen = {0};
    uint64_t next = 0;
    assert_int_equal(events_list(&events, &(struct event_range){0, UINT64_MAX, check_event, &seen},
                                 NUMBERS, &next),
                     0);
    assert_true(seen.count < 600 && seen.count + events.thinned == NUMBERS);
    assert_int_equal(seen.peak_kb, truth_kb[700]);
}

TEST(a_short_range_gives_every_point_asked_for)
{
    for (uint64_t i = 0; i < 300; i++)
        add(i, truth_kb[i] = 1 + (int64_t)i);
    struct seen seen = {0};
    assert_int_equal(
        events_outline(&events, &(struct event_range){0, UINT64_MAX, check_event, &seen}, 5), 0);
    assert_int_equal(seen.count, 5);
}

static void count_event(void *count, const struct event *event)
{
    (void)event;
    ++*(size_t *)count;
}

TEST(a_long_range_gives_every_point_asked_for)
{
    enum { CHUNKS = 300 };
    for (uint64_t i = 0; i < (uint64_t)CHUNKS * CHUNK_EVENTS; i++)
        add(i, 1 + (int64_t)random_below(1000));
    for (size_t points = 1; points < CHUNKS; points++) {
        size_t count = 0;
        struct event_range range = {0, UINT64_MAX, count_event, &count};
        assert_int_equal(events_outline(&events, &range, points), 0);
        assert_int_equal(count, points);
    }
}

TEST(the_remains_of_thinning_are_bounded)
{
    const uint64_t count = UINT64_C(3000) * CHUNK_EVENTS;
    for (uint64_t i = 0; i < count; i++) {
        add(i, 5 * (int64_t)i);
        events_thin(&events);
    }
    struct digest digest;
    assert_int_equal(events_digest(&events, EVENTS_LEAK_FROM, &digest), 0);
    assert_int_equal(digest.count, count - EVENTS_LEAK_FROM);
    assert_near(trend_slope(&digest.trend[EVENT_RSS_KB]), 5, 1e-9);
    assert_true(events.chunk_count < 2100);
}

TEST(a_fit_is_exact_at_huge_numbers_and_knows_its_error)
{
    static const int64_t rss_kb[] = {1, 3, 2, 5};
    for (uint64_t i = 0; i < 4; i++)
        add(UINT64_MAX - 3 + i, 4000000000000 + rss_kb[i]);
    struct digest digest;
    assert_int_equal(events_digest(&events, 0, &digest), 0);
    assert_near(trend_slope(&digest.trend[EVENT_RSS_KB]), 1.1, 1e-12);
    assert_near(trend_stderr(&digest.trend[EVENT_RSS_KB]), sqrt(0.27), 1e-12);
    assert_int_equal(events_digest(&events, UINT64_MAX, &digest), 0);
    assert_true(isnan(trend_slope(&digest.trend[EVENT_RSS_KB])));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(runs_read_like_single_events, tear_down),
        cmocka_unit_test_teardown(any_order_with_repeats_reads_like_a_sorted_array, tear_down),
        cmocka_unit_test_teardown(scattered_numbers_are_rewritten_a_few_times_and_a_few_at_once,
                                  tear_down),
        cmocka_unit_test_teardown(thinning_keeps_count_peak_slope_and_jumps, tear_down),
        cmocka_unit_test_teardown(a_short_range_gives_every_point_asked_for, tear_down),
        cmocka_unit_test_teardown(a_long_range_gives_every_point_asked_for, tear_down),
        cmocka_unit_test_teardown(the_remains_of_thinning_are_bounded, tear_down),
        cmocka_unit_test_teardown(a_fit_is_exact_at_huge_numbers_and_knows_its_error, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
