#include <stdio.h>

#include "tests/unit/client/child.h"

enum { THREADS = 4, PAIRS = 100000, NAMES = 500 };

static void run_threads(void *(*work)(void *), int count)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], NULL, work, NULL) == 0);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void *use_everything(void *unused)
{
    for (int i = 0; i < PAIRS; i++) {
        MILLIMON_SCOPE("outer");
        if (i % (PAIRS / NAMES))
            continue;
        char name[32];
        snprintf(name, sizeof name, "name %d", i);
        millimon_region region = millimon_region_define(name, MILLIMON_MEMORY);
        millimon_begin(region);
        millimon_stat_set(name, i);
        millimon_event((uint64_t)i);
        millimon_phase(name);
        millimon_mark(name);
        millimon_flush(0);
        millimon_end(region);
    }
    for (int i = 0; i < FRAME_MAX_REGIONS / 2; i++) { /* enough to need another segment */
        char name[32];
        snprintf(name, sizeof name, "filler %d", i);
        millimon_begin(millimon_region_define(name, 0));
        millimon_end(millimon_region_define(name, 0));
    }
    return unused;
}

CHILD_TEST(counts_are_exact_from_several_threads)
{
    run_threads(use_everything, THREADS);
    CHECK(child_span_count(1) == THREADS * PAIRS);
    for (uint32_t region = 2; region < 2 + NAMES; region++)
        CHECK(child_span_count(region) == THREADS);
    CHECK(session.header->refused == THREADS * (NAMES - FRAME_MAX_STATS));
    CHECK(session.arena.count > 1);
}

static void *leave_a_region_open(void *unused)
{
    millimon_begin(millimon_region_define("open", 0));
    return unused;
}

CHILD_TEST(ended_threads_close_their_regions_and_pass_on_their_boards)
{
    for (int i = 0; i < 50; i++)
        run_threads(leave_a_region_open, THREADS);
    CHECK(child_span_count(1) == 50 * THREADS);
    CHECK(session.header->board_count == 32);
    for (uint32_t i = 0; i < 32; i++)
        CHECK(!stopwatch_running(child_board(i)->alive) && child_board(i)->depth == 0);
}

static void *send_events(void *unused)
{
    for (uint64_t i = 1; i <= 1000; i++)
        millimon_event(i);
    return unused;
}

CHILD_TEST(sampling_counts_what_it_skips)
{
    millimon_options options = {sizeof options, .sampling = MILLIMON_SAMPLING_FIXED,
                                .sampling_one_in = 10};
    CHECK(millimon_start(&options) == 0);
    run_threads(send_events, THREADS);
    CHECK(session.header->skipped_events == THREADS * 900);
    CHECK(session.header->skipped_highest == 1000);
}

static void *stop_halfway(void *unused)
{
    send_events(NULL);
    millimon_stop();
    return use_everything(unused);
}

CHILD_TEST(one_thread_may_stop_while_others_record)
{
    run_threads(stop_halfway, THREADS);
    CHECK(session.header->state == SHARED_STOPPED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_are_exact_from_several_threads),
        cmocka_unit_test(ended_threads_close_their_regions_and_pass_on_their_boards),
        cmocka_unit_test(sampling_counts_what_it_skips),
        cmocka_unit_test(one_thread_may_stop_while_others_record),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
