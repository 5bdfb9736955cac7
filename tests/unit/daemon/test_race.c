/* The daemon's reader against the real library, whose threads write as fast as they can. */
#include <millimon.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "daemon/ingest/boards/boards.h"
#include "tests/unit/daemon/support.h"

enum {
    NESTERS = 2,
    PUBLISHERS = 2,
    DEPTH = 12, /* several cache lines of frames */
    CHAINS = 2,
    BURST_EVENTS = 10000,
    BURSTS = 30, /* the journal wraps three times */
    EVENTS = PUBLISHERS * BURSTS * BURST_EVENTS,
    MIN_RACE_MS = 2000,
    JOURNAL_EVERY_MS = 15,
};

static millimon_region chains[CHAINS][DEPTH];
static atomic_bool stopping;
static atomic_int publishing = PUBLISHERS;
static _Atomic uint64_t rounds, events;
static struct boards boards;

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

/* Every stack that it ever has is the start of one chain. */
static void *nest(void *unused)
{
    for (; !stopping; rounds++) {
        for (size_t chain = 0; chain < CHAINS; chain++) {
            for (size_t i = 0; i < DEPTH; i++)
                millimon_begin(chains[chain][i]);
            for (size_t i = DEPTH; i-- > 0;)
                millimon_end(chains[chain][i]);
        }
    }
    return unused;
}

/* Frames differ in size, so one that is overwritten while it is copied cannot pass for whole. The
 * pauses are about as long as a copy, so that some copies succeed and some are overtaken. */
static void *publish(void *unused)
{
    for (unsigned burst = 0; burst < BURSTS; burst++) {
        for (int i = 0; i < BURST_EVENTS; i++)
            millimon_event_record(
                ++events, &(millimon_snapshot){i % 2 - 1, -1, i % 3 - 1, i % 5 - 1, -1, -1});
        usleep(burst % 8 * 5000);
    }
    publishing--;
    return unused;
}

static void map_own_segment(void)
{
    for (int fd = 3; fd < 64; fd++) {
        char path[32];
        char target[32] = "";
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        if (readlink(path, target, sizeof target - 1) > 0 && strstr(target, "memfd:millimon"))
            assert_null(boards_map(&boards, 0, fd));
    }
    assert_non_null(boards_header(&boards));
}

static void check_stacks(unsigned *deep_stacks)
{
    for (size_t t = 0; t < boards.stream->thread_count; t++) {
        const struct thread *thread = &boards.stream->threads[t];
        assert_true(thread->depth <= DEPTH);
        for (size_t i = 0; i < thread->depth; i++)
            assert_int_equal(thread->stack[i], chains[thread->stack[0] != chains[0][0]][i]);
        *deep_stacks += thread->depth > 1;
    }
}

static void check_totals_rise(void)
{
    static struct region_totals before[CHAINS * DEPTH + 1];
    for (size_t i = 0; i < boards.stream->region_count; i++) {
        const struct region_totals *now = &boards.stream->regions[i].totals;
        assert_true(now->count >= before[i].count && now->total_ns >= before[i].total_ns &&
                    now->self_ns >= before[i].self_ns && now->max_ns >= before[i].max_ns);
        before[i] = *now;
    }
}

static void read_journal(void)
{
    uint64_t sequence = boards.stream->sequence;
    assert_int_equal(boards_read_journal(&boards, now_ns() / NS_PER_MS), 0);
    assert_true(boards.stream->sequence >= sequence);
    assert_true(boards.stream->process->events.highest <= events);
}

static void check_final_figures(void)
{
    read_journal();
    assert_int_equal(boards_read_regions(&boards, REFRESH_HISTOGRAMS, now_ns()), 0);
    for (size_t i = 1; i <= CHAINS * DEPTH; i++) {
        const struct region *region = &boards.stream->regions[i];
        uint64_t spans = 0;
        for (unsigned bucket = 0; bucket < region->histogram.size; bucket++)
            spans += region->histogram.counts[bucket];
        assert_int_equal(region->totals.count, rounds);
        assert_int_equal(spans, rounds);
    }
    assert_true(boards_header(&boards)->journal_head > 2 * SHARED_JOURNAL_BYTES);
    assert_int_equal(boards.stream->events, EVENTS);
    assert_int_equal(boards.stream->process->events.highest, EVENTS);
    assert_int_equal(boards.stream->refused + boards.stream->errors, 0);
}

TEST(a_reader_sees_only_what_the_writers_really_had)
{
    setenv("MILLIMON_SOCKET", "/dev/null/none", 1);
    assert_int_equal(millimon_start(NULL), 0);
    for (size_t i = 0; i < CHAINS * DEPTH; i++)
        chains[i / DEPTH][i % DEPTH] = millimon_region_define((char[]){(char)('a' + i), 0}, 0);
    boards.stream = join(model, (struct joiner){.pid = 1, .at_ms = now_ns() / NS_PER_MS});
    map_own_segment();

    pthread_t writers[NESTERS + PUBLISHERS];
    for (size_t i = 0; i < NESTERS + PUBLISHERS; i++)
        assert_int_equal(pthread_create(&writers[i], NULL, i < NESTERS ? nest : publish, NULL), 0);
    unsigned deep_stacks = 0;
    int64_t journal_ns = 0;
    for (int64_t end_ns = now_ns() + MIN_RACE_MS * NS_PER_MS; now_ns() < end_ns || publishing;) {
        assert_int_equal(boards_discover(&boards), 0);
        assert_int_equal(boards_read_regions(&boards, REFRESH_TOTALS, now_ns()), 0);
        check_stacks(&deep_stacks);
        check_totals_rise();
        if (publishing && now_ns() > journal_ns) {
            read_journal();
            journal_ns = now_ns() + JOURNAL_EVERY_MS * NS_PER_MS;
        }
    }
    stopping = true;
    for (size_t i = 0; i < NESTERS + PUBLISHERS; i++)
        pthread_join(writers[i], NULL);
    assert_true(deep_stacks > 0);
    check_final_figures();
    boards_close(&boards);
}

int main(void)
{
    const struct CMUnitTest tests[] = {WITH_MODEL(a_reader_sees_only_what_the_writers_really_had)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
