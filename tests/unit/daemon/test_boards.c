/* From the library's recorder, through shared memory, to bins: with a simulated clock, so that
 * every bin can be checked to the nanosecond. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client-lib/src/boards/recorder.h"
#undef LOAD
#include "daemon/ingest/boards/boards.h"
#include "daemon/model/jobs/joining/lifecycle.h"
#include "daemon/model/jobs/queries/summary.h"
#include "daemon/model/jobs/recording/record.h"
#include "tests/unit/daemon/support.h"

enum {
    THREADS = 3,
    REGIONS = 20,
    SEGMENT_BYTES = SHARED_ARENA_OFFSET + (16 << 20),
    MAX_MS = 400000
};

#define START_NS (START_MS * NS_PER_MS)

static struct actor {
    struct recorder recorder;
    uint32_t stack[8];
    unsigned depth;
    bool idle, alive;
} actors[THREADS];

static uint8_t *segment;
static size_t segment_used;
static struct boards boards;
static int64_t now_ns;
static struct bin expected[MAX_MS];

static void *allocate(size_t size, shared_place *place)
{
    *place = shared_place_make(0, segment_used);
    size = (size + SHARED_ALIGNMENT - 1) / SHARED_ALIGNMENT * SHARED_ALIGNMENT;
    segment_used += size;
    return segment + segment_used - size;
}

static int no_flags(uint32_t region)
{
    (void)region;
    return 0;
}

static void no_measure(unsigned flags, struct recorder_extras *extras)
{
    (void)flags, (void)extras;
}

static int set_up(void **state)
{
    (void)state;
    static const struct recorder_services services = {allocate, no_flags, no_measure};
    int fd = memfd_create("test", MFD_ALLOW_SEALING);
    assert_true(ftruncate(fd, SEGMENT_BYTES) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0);
    segment = mmap(NULL, SEGMENT_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    segment_used = SHARED_ARENA_OFFSET;
    struct shared_header *header = (struct shared_header *)segment;
    header->magic = FRAME_MAGIC;
    header->version = FRAME_VERSION;
    header->board_count = THREADS;
    memset(actors, 0, sizeof actors);
    memset(expected, 0, sizeof expected);
    for (size_t i = 0; i < THREADS; i++) {
        shared_place place = 0;
        assert_int_equal(
            recorder_init(&actors[i].recorder, allocate(sizeof(struct board), &place), &services),
            0);
        header->boards[i] = place;
    }
    model = make_model();
    boards = (struct boards){.stream = join(model, (struct joiner){.pid = 1})};
    now_ns = START_NS;
    assert_null(boards_map(&boards, 0, fd));
    close(fd);
    return boards_discover(&boards);
}

static int tear_down(void **state)
{
    (void)state;
    boards_close(&boards);
    model_destroy(model);
    return munmap(segment, SEGMENT_BYTES);
}

static void pass(int64_t duration_ns)
{
    for (int64_t end_ns = now_ns + duration_ns; now_ns < end_ns;) {
        int64_t next_ns = min_i64(end_ns, floor_to(now_ns, NS_PER_MS) + NS_PER_MS);
        struct bin *bin = &expected[now_ns / NS_PER_MS - START_MS];
        for (const struct actor *actor = actors; actor < actors + THREADS; actor++) {
            bin->alive_ns += actor->alive ? (uint64_t)(next_ns - now_ns) : 0;
            bin->busy_ns += actor->depth > 0 && !actor->idle ? (uint64_t)(next_ns - now_ns) : 0;
        }
        now_ns = next_ns;
    }
}

static void begin(struct actor *actor, uint32_t region)
{
    recorder_advance(&actor->recorder, now_ns);
    recorder_begin(&actor->recorder, region, now_ns);
    actor->stack[actor->depth++] = region;
    actor->alive = true;
}

static void end(struct actor *actor)
{
    recorder_advance(&actor->recorder, now_ns);
    assert_true(recorder_end(&actor->recorder, actor->stack[--actor->depth], now_ns));
}

static void act(struct actor *actor)
{
    uint64_t choice = random_below(100);
    recorder_advance(&actor->recorder, now_ns);
    if (actor->idle) {
        actor->idle = !recorder_idle_end(&actor->recorder, now_ns);
    } else if (choice == 0) { /* the thread exits, and a later one takes its board */
        recorder_retire(&actor->recorder, now_ns);
        actor->depth = 0;
        actor->alive = false;
    } else if (actor->depth > 0 && choice < 15) {
        recorder_idle_begin(&actor->recorder, now_ns);
        actor->idle = true;
    } else if (actor->depth == 8 || (actor->depth > 0 && choice < 65)) {
        end(actor);
    } else {
        begin(actor, 1 + (uint32_t)random_below(REGIONS));
    }
}

static int64_t random_pause_ns(void)
{
    uint64_t choice = random_below(1000);
    if (choice < 100)
        return ceil_to(now_ns, NS_PER_MS) - now_ns; /* exactly onto a bin edge */
    if (choice < 105)
        return (int64_t)random_below(900 * NS_PER_MS);
    return (int64_t)random_below(choice < 600 ? 20000 : 3 * NS_PER_MS);
}

static void scan(void)
{
    assert_int_equal(
        boards_read_busy(&boards, floor_to(now_ns, NS_PER_MS) - MODEL_MARGIN_MS * NS_PER_MS), 0);
}

static struct job *end_job(void)
{
    assert_int_equal(boards_read_busy(&boards, now_ns), 0);
    boards_record_busy(&boards);
    finish(boards.stream, STATE_VANISHED, UNMEASURED, ceil_to(now_ns, NS_PER_MS) / NS_PER_MS);
    return boards.stream->process->job;
}

/* Follows the job as a poller would; returns how many widths it met. */
static unsigned assert_bins_exact(struct job *job)
{
    struct summary_request request = {0, SUMMARY_UNSET, .source = SOURCE_AUTO};
    struct summary summary = {0};
    unsigned widths = 0;
    for (; !summary.ended; request.since_ms = summary.next_ms, widths++) {
        summary_plan(job, NULL, &request, now_ns / NS_PER_MS, &summary);
        assert_true(summary.count > 0 && (widths == 0 || summary.start_ms == request.since_ms));
        struct bin *bins = calloc(summary.count, sizeof *bins);
        series_read(summary.series, summary.start_ms, summary.bin_ms, summary.count, bins);
        for (size_t i = 0; i < summary.count; i++) {
            struct bin sum = {0};
            int64_t first = summary.start_ms + (int64_t)i * summary.bin_ms - START_MS;
            for (int64_t ms = max_i64(first, 0); ms < first + summary.bin_ms; ms++)
                sum = (struct bin){sum.busy_ns + expected[ms].busy_ns,
                                   sum.alive_ns + expected[ms].alive_ns};
            assert_int_equal(bins[i].busy_ns, sum.busy_ns);
            assert_int_equal(bins[i].alive_ns, sum.alive_ns);
            assert_true(bins[i].busy_ns <= (uint64_t)(THREADS * summary.bin_ms * NS_PER_MS));
        }
        free(bins);
    }
    return widths;
}

TEST(bins_equal_the_time_spent_in_regions)
{
    for (uint64_t seed = 1; seed <= 8; seed++) {
        random_seed(seed);
        bool is_long = seed % 4 == 0; /* long enough for old bins to merge */
        int64_t scanned_ns = now_ns;
        while (now_ns < START_NS + (is_long ? 130 : 5) * NS_PER_S) {
            pass(random_pause_ns());
            act(&actors[random_below(THREADS)]);
            if (now_ns - scanned_ns > (int64_t)random_below(400 * NS_PER_MS)) {
                scan();
                scanned_ns = now_ns;
            }
        }
        assert_int_equal(assert_bins_exact(end_job()), is_long ? 2 : 1);
        assert_int_equal(model->counters.losses[LOSS_boards_overrun], 0);
        tear_down(NULL);
        set_up(NULL);
    }
}

static uint64_t expected_busy_ns(void)
{
    return bin_run_sum_from(&(struct bin_run){0, 1, MAX_MS, expected, NULL}, 0).busy_ns;
}

TEST(a_lapped_ring_loses_detail_but_not_the_sum)
{
    random_seed(9);
    for (int i = 0; i < 4 * BOARD_CHECKPOINTS; i++) {
        begin(actors, 1);
        pass((int64_t)random_below(NS_PER_MS));
        end(actors);
        pass(NS_PER_MS);
    }
    struct job *job = end_job();
    assert_int_equal(job->busy_ns[SOURCE_REGIONS], expected_busy_ns());
    assert_int_equal(model->counters.losses[LOSS_boards_overrun], 1);
}

/* The thread reads the clock for a begin, and is preempted before it can say so. */
TEST(a_call_published_late_keeps_every_bin_in_range)
{
    begin(actors, 1);
    end(actors);
    pass(5 * NS_PER_MS);
    int64_t stamp_ns = now_ns;
    now_ns += 50 * NS_PER_MS;
    scan();
    recorder_advance(&actors->recorder, stamp_ns);
    recorder_begin(&actors->recorder, 1, stamp_ns);
    recorder_advance(&actors->recorder, now_ns);
    recorder_end(&actors->recorder, 1, now_ns);
    now_ns += 100 * NS_PER_MS;

    struct job *job = end_job();
    struct bin bins[155];
    series_read(job->busy[SOURCE_REGIONS], START_MS, 1, 155, bins);
    for (size_t i = 0; i < 155; i++)
        assert_true(bins[i].busy_ns <= (uint64_t)NS_PER_MS);
    assert_int_equal(job->busy_ns[SOURCE_REGIONS], 50 * NS_PER_MS);
}

TEST(a_call_published_late_amends_the_bins_that_were_wrong)
{
    begin(&actors[0], 1);
    begin(&actors[1], 1);
    end(&actors[1]);
    pass(5 * NS_PER_MS);
    end(&actors[0]); /* the bin that goes wrong is only partly busy */
    pass(123);
    begin(&actors[0], 1);
    int64_t stamp_ns = now_ns;
    actors[0].depth = 0;
    actors[1].depth = 1;
    pass(50 * NS_PER_MS);
    scan();
    for (size_t i = 0; i < 2; i++)
        recorder_advance(&actors[i].recorder, stamp_ns);
    recorder_end(&actors[0].recorder, 1, stamp_ns);
    recorder_begin(&actors[1].recorder, 1, stamp_ns);
    pass(1);
    struct job *job = end_job();
    for (size_t i = 0; i < 2; i++) {
        struct bin life;
        series_read(boards.stream->threads[i].busy, floor_to(START_MS, 1000), 1000, 1, &life);
        assert_int_equal(life.busy_ns, i == 0 ? 5 * NS_PER_MS : now_ns - stamp_ns);
    }
    assert_bins_exact(job);
}

TEST(a_first_call_published_late_is_amended_too)
{
    pass(5 * NS_PER_MS + 123);
    int64_t stamp_ns = now_ns;
    actors->depth = actors->alive = true;
    pass(50 * NS_PER_MS);
    scan();
    recorder_advance(&actors->recorder, stamp_ns);
    recorder_begin(&actors->recorder, 1, stamp_ns);
    pass(NS_PER_MS - 123);
    assert_bins_exact(end_job());
}

TEST(sums_are_exact_however_often_a_thread_is_preempted_in_its_calls)
{
    for (uint64_t seed = 1; seed <= 40; seed++) {
        random_seed(seed);
        for (int call = 0; call < 60; call++) {
            pass((int64_t)random_below(BIT(random_below(24))));
            int64_t stamp_ns = now_ns;
            actors->depth = !actors->depth;
            actors->alive = true;
            for (uint64_t scans = random_below(3) * random_below(3); scans > 0; scans--) {
                pass(40 * NS_PER_MS);
                scan();
            }
            recorder_advance(&actors->recorder, stamp_ns);
            if (actors->depth)
                recorder_begin(&actors->recorder, 1, stamp_ns);
            else
                recorder_end(&actors->recorder, 1, stamp_ns);
        }
        static struct bin bins[20000];
        const struct job *job = end_job();
        assert_int_equal(job->busy_ns[SOURCE_REGIONS], expected_busy_ns());
        series_read(job->busy[SOURCE_REGIONS], START_MS, 1, 20000, bins);
        for (size_t i = 0; i < 20000; i++)
            assert_true(bins[i].busy_ns <= bins[i].alive_ns &&
                        bins[i].alive_ns <= (uint64_t)NS_PER_MS);
        tear_down(NULL);
        set_up(NULL);
    }
}

static int compare_durations(const void *left, const void *right)
{
    return (*(const int64_t *)left > *(const int64_t *)right) -
           (*(const int64_t *)left < *(const int64_t *)right);
}

TEST(percentiles_are_within_four_percent)
{
    enum { SPANS = 1000 }; /* not a multiple of a batch, so some are still pending */
    static int64_t durations[SPANS];
    random_seed(3);
    record_region_name(boards.stream, 1, "work", 0);
    for (size_t i = 0; i < SPANS; i++) {
        durations[i] = 1 + (int64_t)random_below(BIT(1 + random_below(28)));
        begin(&actors[i % THREADS], 1);
        pass(durations[i]);
        end(&actors[i % THREADS]);
    }
    qsort(durations, SPANS, sizeof *durations, compare_durations);
    assert_int_equal(boards_read_regions(&boards, REFRESH_HISTOGRAMS, now_ns), 0);
    const struct region *region = &boards.stream->regions[1];
    assert_int_equal(region->totals.count, SPANS);
    assert_int_equal(region->totals.total_ns, now_ns - START_NS);
    for (int percent = 1; percent <= 100; percent++) {
        int rank = percent * SPANS / 100;
        double truth = (double)durations[rank - 1];
        assert_near(region_quantile_ns(region, percent / 100.0), truth, 0.04 * truth);
    }
}

TEST(the_self_time_of_open_spans_is_what_they_have_if_they_end_now)
{
    enum { USED = 4 }; /* few, so that they recur */
    random_seed(7);
    for (size_t region = 1; region < USED; region++)
        record_region_name(boards.stream, region, "work", 0);
    const struct region *regions = boards.stream->regions;
    for (int round = 0; round < 50; round++) {
        for (int call = 0; call < 12; call++) {
            if (actors->depth == 8 || (actors->depth > 0 && random_below(5) < 2))
                end(actors);
            else
                begin(actors, 1 + (uint32_t)random_below(USED - 1));
            pass(1 + (int64_t)random_below(1000));
        }
        uint64_t foretold_ns[USED];
        assert_int_equal(boards_read_regions(&boards, REFRESH_TOTALS, now_ns), 0);
        for (size_t i = 0; i < USED; i++)
            foretold_ns[i] = region_self_ns(&regions[i].totals);
        while (actors->depth > 0)
            end(actors);
        assert_int_equal(boards_read_regions(&boards, REFRESH_TOTALS, now_ns), 0);
        for (size_t i = 0; i < USED; i++)
            assert_int_equal(regions[i].totals.self_ns, foretold_ns[i]);
    }
}

TEST(a_writer_that_died_in_an_update_is_still_read)
{
    record_region_name(boards.stream, 1, "work", 0);
    begin(actors, 1);
    pass(700);
    end(actors);
    begin(actors, 1);
    pass(40);
    actors->recorder.pairs[1]->figures.sequence |= 1U;
    assert_int_equal(boards_read_regions(&boards, REFRESH_HISTOGRAMS, now_ns), 0);
    assert_int_equal(boards.stream->regions[1].totals.total_ns, 700);
    assert_int_equal(boards.stream->regions[1].totals.open_ns, 40);
    assert_int_equal(boards.stream->threads[0].depth, 1);

    actors->recorder.board->depth = BOARD_MAX_DEPTH + 1;
    assert_int_equal(boards_read_regions(&boards, REFRESH_TOTALS, now_ns), -EBADMSG);
}

TEST(pairs_that_make_no_sense_are_refused)
{
    begin(actors, 1);
    end(actors);
    struct board_pair *pair = actors->recorder.pairs[1];
    struct {
        _Atomic uint32_t *word;
        uint32_t value;
    } faults[] = {{&pair->next, actors->recorder.board->first_pair},
                  {&pair->next, shared_place_make(0, SEGMENT_BYTES - SHARED_ALIGNMENT)},
                  {&pair->region, FRAME_MAX_REGIONS},
                  {&pair->later_tables[0], shared_place_make(0, SEGMENT_BYTES - SHARED_ALIGNMENT)}};
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        uint32_t sound = atomic_exchange(faults[i].word, faults[i].value);
        assert_int_equal(boards_read_regions(&boards, REFRESH_HISTOGRAMS, now_ns), -EBADMSG);
        *faults[i].word = sound;
    }
    assert_int_equal(boards_read_regions(&boards, REFRESH_HISTOGRAMS, now_ns), 0);
}

#define WITH_BOARDS(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_BOARDS(bins_equal_the_time_spent_in_regions),
        WITH_BOARDS(a_lapped_ring_loses_detail_but_not_the_sum),
        WITH_BOARDS(a_call_published_late_keeps_every_bin_in_range),
        WITH_BOARDS(a_call_published_late_amends_the_bins_that_were_wrong),
        WITH_BOARDS(a_first_call_published_late_is_amended_too),
        WITH_BOARDS(sums_are_exact_however_often_a_thread_is_preempted_in_its_calls),
        WITH_BOARDS(percentiles_are_within_four_percent),
        WITH_BOARDS(the_self_time_of_open_spans_is_what_they_have_if_they_end_now),
        WITH_BOARDS(pairs_that_make_no_sense_are_refused),
        WITH_BOARDS(a_writer_that_died_in_an_update_is_still_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
