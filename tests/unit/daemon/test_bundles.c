/* A table whose chunks are stored and bundled must answer as one that keeps them all. */
#include <errno.h>
#include <string.h>

#include "daemon/model/events/bundles.h"
#include "daemon/model/events/durations.h"
#include "tests/unit/daemon/support.h"

enum { MAX_CHUNK_IDS = 20000 };

static struct durations bundled, plain;
static uint64_t next_number;
static struct {
    uint64_t first;
    struct bytes digest, rows;
} disk[MAX_CHUNK_IDS];

static void forget(uint64_t id)
{
    bytes_free(&disk[id].digest);
    bytes_free(&disk[id].rows);
}

static int tear_down(void **state)
{
    (void)state;
    events_free(&bundled.table);
    events_free(&plain.table);
    next_number = 0;
    for (size_t id = 0; id < MAX_CHUNK_IDS; id++)
        forget(id);
    return 0;
}

static void add(uint64_t number)
{
    int64_t rss_kb = 3 * (int64_t)number + (int64_t)random_below(900000);
    struct event event = {number, BIT(EVENT_RSS_KB), {[EVENT_RSS_KB] = rss_kb}};
    struct event_batch batch = batch_of(&event);
    events_add(&bundled.table, &batch);
    events_add(&plain.table, &batch);
}

static void add_chunks(size_t count)
{
    for (size_t i = 0; i < count * CHUNK_EVENTS; i++)
        add(next_number++);
}

/* These do the store's part. */
static void commit(void)
{
    struct events *events = &bundled.table;
    for (struct reader in = reader_of(events->removed.data, events->removed.size);
         reader_more(&in);)
        forget(reader_get(&in));
    bytes_free(&events->removed);
    for (size_t i = 0; i < events->chunk_count; i++) {
        struct chunk *chunk = events->chunks[i];
        assert_true(chunk->id < MAX_CHUNK_IDS);
        if (chunk->saved)
            continue;
        disk[chunk->id].first = chunk->first;
        bytes_append(&disk[chunk->id].digest, chunk->digest.data, chunk->digest.size);
        bytes_append(&disk[chunk->id].rows, chunk->rows.data, chunk->rows.size);
        chunk->saved = true;
    }
    events->unsaved = events->in_use = false;
    events->open_turns = 0;
    events_unload(events);
    events_bundle(events);
}

static struct bytes members_of(const struct chunk *bundle)
{
    struct bytes members = {0};
    for (uint64_t from = bundle->first;;) {
        uint64_t next = MAX_CHUNK_IDS;
        for (uint64_t id = bundle->least_id; id <= bundle->id; id++)
            if (disk[id].digest.size && disk[id].first >= from && disk[id].first <= bundle->last &&
                (next == MAX_CHUNK_IDS || disk[id].first < disk[next].first))
                next = id;
        if (next == MAX_CHUNK_IDS)
            return members;
        bundle_list_member(&members, next, disk[next].rows.size == 0,
                           reader_of(disk[next].digest.data, disk[next].digest.size));
        from = disk[next].first + 1;
    }
}

static bool fetched(long status)
{
    struct events *events = &bundled.table;
    assert_true(status != -EAGAIN || events->waiting);
    events->waiting = false;
    for (size_t i = events->chunk_count; i-- > 0;) {
        struct chunk *chunk = i < events->chunk_count ? events->chunks[i] : NULL;
        struct bytes read = {0};
        if (chunk && chunk->wanted && chunk->members) {
            read = members_of(chunk);
            assert_int_equal(events_supply_members(events, chunk->first, &read), 0);
        } else if (chunk && chunk->wanted) {
            bytes_append(&read, disk[chunk->id].rows.data, disk[chunk->id].rows.size);
            events_supply(events, chunk->id, chunk->first, &read);
        }
        bytes_free(&read);
    }
    return status == -EAGAIN;
}

static void note(void *seen, const struct event *event)
{
    bytes_put(seen, event->number);
    bytes_put_signed(seen, event->value[EVENT_RSS_KB]);
}

enum question { DIGEST, LIST, OUTLINE, SLOWEST, QUESTIONS };

static long ask(struct durations *of, enum question question, uint64_t from, size_t size,
                struct bytes *seen)
{
    struct event_range range = {from, from + size * 1000, note, seen};
    struct timed ranked[100];
    struct digest digest;
    seen->size = 0;
    long status = question == DIGEST    ? events_digest(&of->table, from, &digest)
                  : question == LIST    ? events_list(&of->table, &range, size * 20, &(uint64_t){0})
                  : question == OUTLINE ? events_outline(&of->table, &range, size)
                                        : durations_rank(of, from, range.to, ranked, size);
    if (question == DIGEST && status == 0)
        digest_encode(seen, &digest);
    if (question == SLOWEST && status > 0)
        bytes_append(seen, ranked, (size_t)status * sizeof *ranked);
    return status;
}

static void compare(enum question question, uint64_t from)
{
    struct bytes seen = {0}, truth = {0};
    size_t size = 1 + random_below(100);
    commit();
    while (fetched(ask(&bundled, question, from, size, &seen)))
        continue;
    assert_true(ask(&plain, question, from, size, &truth) >= 0);
    assert_int_equal(seen.size, truth.size);
    assert_memory_equal(seen.data, truth.data, truth.size);
    assert_int_equal(events_count(&bundled.table), events_count(&plain.table));
    assert_int_equal(bundled.table.thinned, plain.table.thinned);
    bytes_free(&seen);
    bytes_free(&truth);
}

TEST(bundles_change_no_answer_by_a_bit)
{
    random_seed(1);
    size_t with_bundles = 0;
    for (size_t round = 0; round < 120; round++) {
        add_chunks(random_below(8));
        add(next_number++);
        commit();
        with_bundles += bundled.table.bundles > 0;
        for (size_t i = 0; round % 5 == 0 && i < 3; i++)
            add(next_number / 2 + random_below(next_number / 2 + 1));
        compare(DIGEST, EVENTS_LEAK_FROM);
        if (round > 60) {
            while (!events_thin(&bundled.table))
                fetched(-EAGAIN);
            assert_true(events_thin(&plain.table));
        }
        compare((enum question)random_below(QUESTIONS), random_below(next_number));
    }
    assert_true(with_bundles > 100);
}

TEST(a_long_table_holds_few_digests_and_reports_without_the_store)
{
    struct digest digest;
    for (size_t i = 0; i < 3000; i++) {
        add_chunks(1);
        commit();
        assert_in_range(bundled.table.chunk_count, 1, 32);
        assert_int_equal(events_digest(&bundled.table, EVENTS_LEAK_FROM, &digest), 0);
    }
    assert_int_equal(digest.count, next_number - EVENTS_LEAK_FROM);
}

static size_t thinned_members(void)
{
    size_t members = 0;
    for (size_t i = 0; i < bundled.table.thinned_chunks; i++)
        members += chunk_members(bundled.table.chunks[i]);
    return members;
}

TEST(thinned_chunks_stay_bounded_in_bundles_too)
{
    for (size_t i = 0; i < 2500; i++) {
        add_chunks(1);
        if (i > 100)
            events_thin(&bundled.table);
        fetched(0);
        commit();
        assert_in_range(bundled.table.chunk_count, 1, i < 2100 ? 80 : 120);
    }
    assert_in_range(thinned_members(), 2048, 2200);
}

/* A commit comes between each wish and its answer, and has more thinned chunks to bundle. */
TEST(and_for_a_client_that_outruns_the_store)
{
    for (size_t i = 0; i < 80; i++) {
        add_chunks(40);
        while (events_thin(&bundled.table))
            continue;
        commit();
        fetched(0);
        assert_in_range(thinned_members(), 0, 2300);
    }
    assert_true(bundled.table.thinned > 3000 * (CHUNK_EVENTS - 2));
}

TEST(members_that_do_not_fit_are_refused)
{
    add_chunks(40);
    commit();
    size_t place = 0;
    while (!bundled.table.chunks[place]->members)
        place++;
    const struct chunk *bundle = bundled.table.chunks[place];
    forget(bundle->id);
    struct bytes members = members_of(bundle);
    assert_int_equal(events_supply_members(&bundled.table, bundle->first, &members), -EBADMSG);
    assert_ptr_equal(bundled.table.chunks[place], bundle);
    bytes_free(&members);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(bundles_change_no_answer_by_a_bit, tear_down),
        cmocka_unit_test_teardown(a_long_table_holds_few_digests_and_reports_without_the_store,
                                  tear_down),
        cmocka_unit_test_teardown(thinned_chunks_stay_bounded_in_bundles_too, tear_down),
        cmocka_unit_test_teardown(and_for_a_client_that_outruns_the_store, tear_down),
        cmocka_unit_test_teardown(members_that_do_not_fit_are_refused, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
