#include <string.h>

#include "client-lib/src/boards/recorder.h"
#include "client-lib/src/host/sampler.h"
#include "tests/unit/client/test.h"

enum { A = 1, B = 2, C = 17, FLAGGED = 3, HOMELESS = 40, DEFINED = 48, GROUPS = 2 };

static struct board board;
static struct board_group groups[GROUPS]; /* none is left for HOMELESS */
static unsigned groups_used;
static struct recorder recorder;
static struct recorder_extras readings;

static struct board_group *allocate_group(shared_place *place)
{
    *place = groups_used + 1;
    return groups_used < GROUPS ? &groups[groups_used++] : NULL;
}

static int region_flags(uint32_t region)
{
    if (region >= DEFINED)
        return -1;
    return region == FLAGGED ? REGION_CPU | REGION_MEMORY : 0;
}

static void measure(unsigned flags, struct recorder_extras *extras)
{
    if (flags)
        *extras = readings;
}

static int reset(__attribute__((unused)) void **state)
{
    static const struct recorder_services services = {allocate_group, region_flags, measure};
    memset(&board, 0, sizeof board);
    memset(groups, 0, sizeof groups);
    memset(&recorder, 0, sizeof recorder);
    groups_used = 0;
    return recorder_init(&recorder, &board, &services);
}

static void begin(uint32_t region, int64_t now_ns)
{
    recorder_advance(&recorder, now_ns);
    recorder_begin(&recorder, region, now_ns);
}

static bool end(uint32_t region, int64_t now_ns)
{
    recorder_advance(&recorder, now_ns);
    return recorder_end(&recorder, region, now_ns);
}

static const struct board_region *figures(uint32_t region)
{
    return &groups[region / GROUP_REGIONS].regions[region % GROUP_REGIONS];
}

static uint64_t spans_in_histogram(uint32_t region)
{
    uint64_t count = 0;
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
        count += groups[region / GROUP_REGIONS].histograms[region % GROUP_REGIONS][i];
    for (unsigned i = 0; i < BOARD_PENDING; i++)
        count += board.pending[i] && board_pending_region(board.pending[i]) == region;
    return count;
}

static void assert_region(uint32_t region, uint64_t count, uint64_t total_ns, uint64_t self_ns)
{
    assert_int_equal(figures(region)->sequence, 2 * count);
    assert_int_equal(figures(region)->total_ns, total_ns);
    assert_int_equal(figures(region)->self_ns, self_ns);
    assert_int_equal(spans_in_histogram(region), count);
}

TEST(nesting_splits_self_time)
{
    begin(A, 100);
    begin(C, 110);
    assert_int_equal(board.depth, 2);
    assert_int_equal(board.stack[1].region, C);
    assert_int_equal(board.stack[1].start_ns, 110);
    end(C, 130);
    begin(C, 140);
    end(C, 145);
    end(A, 200);
    assert_region(A, 1, 100, 75);
    assert_region(C, 2, 25, 25);
    assert_int_equal(~figures(C)->inverted_min_ns, 5);
    assert_int_equal(figures(C)->max_ns, 20);
    assert_int_equal(stopwatch_read_ns(board.busy, 300), 100);
    assert_int_equal(stopwatch_read_ns(board.alive, 300), 200);
    assert_int_equal(board.group_count, 2);
}

TEST(recursion_counts_once)
{
    begin(A, 0);
    begin(B, 10);
    begin(A, 20);
    end(A, 50);
    end(B, 70);
    end(A, 100);
    assert_region(A, 2, 100, 70);
    assert_region(B, 1, 60, 30);
}

TEST(crossed_and_stray_ends_leave_later_pairs_right)
{
    assert_false(end(REGION_OVERFLOW, 0));
    assert_false(stopwatch_running(board.alive));
    begin(A, 0);
    begin(B, 10);
    assert_false(end(C, 15));
    assert_true(end(A, 30));
    assert_int_equal(board.errors, 1);
    assert_false(end(B, 40));
    begin(B, 50);
    end(B, 55);
    assert_region(A, 1, 30, 10);
    assert_region(B, 2, 25, 25);
}

TEST(idle_time_is_not_busy)
{
    assert_false(recorder_idle_end(&recorder, 0));
    begin(A, 0);
    recorder_idle_begin(&recorder, 10);
    recorder_idle_begin(&recorder, 20);
    recorder_idle_end(&recorder, 30);
    recorder_idle_end(&recorder, 40);
    end(A, 100);
    assert_int_equal(stopwatch_read_ns(board.busy, 200), 70);
    assert_region(A, 1, 100, 100);
}

TEST(nesting_past_the_limit_goes_to_overflow)
{
    for (int i = 0; i < BOARD_MAX_DEPTH + 100; i++)
        begin(A, i);
    assert_int_equal(board.depth, BOARD_MAX_DEPTH);
    assert_false(end(B, 900));
    for (int i = 0; i < BOARD_MAX_DEPTH + 100; i++)
        assert_true(end(A, 1000 + i));
    uint64_t excess_ns = 1099 - BOARD_MAX_DEPTH;
    uint64_t all_ns = 1099 + BOARD_MAX_DEPTH;
    assert_region(REGION_OVERFLOW, 100, excess_ns, excess_ns);
    assert_region(A, BOARD_MAX_DEPTH, all_ns, all_ns - excess_ns);
    assert_int_equal(board.errors, 0);
    assert_int_equal(board.depth, 0);
}

TEST(an_outer_end_closes_the_excess_too)
{
    begin(B, 0);
    for (int i = 0; i < BOARD_MAX_DEPTH + 9; i++)
        begin(A, 10);
    assert_true(end(B, 20));
    assert_false(end(A, 30));
    assert_region(REGION_OVERFLOW, 10, 10, 10);
    assert_region(B, 1, 20, 10);
    assert_int_equal(board.errors, 1);
}

TEST(regions_without_a_name_or_room_go_to_overflow)
{
    begin(C, 0);
    static const uint32_t regions[] = {DEFINED, UINT32_MAX, HOMELESS};
    for (int i = 0; i < 3; i++) {
        begin(regions[i], 10 * i);
        assert_true(end(regions[i], 10 * i + 5));
    }
    end(C, 100);
    assert_region(REGION_OVERFLOW, 3, 15, 15);
    assert_region(C, 1, 100, 85);
}

TEST(flagged_regions_sum_their_changes_once)
{
    readings = (struct recorder_extras){100, 1000, -1};
    begin(FLAGGED, 0);
    begin(FLAGGED, 1);
    readings = (struct recorder_extras){130, 900, 50};
    end(FLAGGED, 2);
    end(FLAGGED, 3);
    assert_region(FLAGGED, 2, 3, 3);
    assert_int_equal(groups[0].extras[FLAGGED].cpu_ns, 30);
    assert_int_equal(groups[0].extras[FLAGGED].vmem_kb, -100);
    assert_int_equal(groups[0].extras[FLAGGED].rss_kb, 0);
}

TEST(a_retired_board_carries_on_for_the_next_thread)
{
    begin(A, 0);
    recorder_idle_begin(&recorder, 5);
    recorder_retire(&recorder, 10);
    assert_int_equal(board.pending[0], 0);
    assert_int_equal(stopwatch_read_ns(board.alive, 50), 10);
    begin(A, 100);
    end(A, 120);
    assert_region(A, 2, 30, 30);
    assert_int_equal(stopwatch_read_ns(board.busy, 130), 25);
    assert_int_equal(stopwatch_read_ns(board.alive, 130), 40);
}

enum { WALK_MS = 1500 };

/* What the board should say, worked out the slow way. */
struct model {
    int64_t now_ns;
    uint32_t stack[8];
    unsigned depth, idle;
    uint64_t busy_ns[WALK_MS + 10];
    uint64_t count[C + 1], total_ns[C + 1], self_ns[C + 1];
};

static void model_pass(struct model *model, int64_t until_ns)
{
    while (model->now_ns < until_ns) {
        int64_t bin = model->now_ns / NS_PER_MS;
        int64_t edge_ns = (bin + 1) * NS_PER_MS;
        int64_t step_ns = (until_ns < edge_ns ? until_ns : edge_ns) - model->now_ns;
        bool counted[C + 1] = {0};
        for (unsigned i = 0; i < model->depth; i++) {
            model->total_ns[model->stack[i]] += counted[model->stack[i]] ? 0 : step_ns;
            counted[model->stack[i]] = true;
        }
        if (model->depth) {
            model->self_ns[model->stack[model->depth - 1]] += step_ns;
            model->busy_ns[bin] += model->idle ? 0 : step_ns;
        }
        model->now_ns += step_ns;
    }
}

static void model_act(struct model *model, uint64_t random)
{
    static const uint32_t regions[] = {A, B, C, FLAGGED};
    uint32_t region = regions[random / 16 % 4];
    unsigned action = random % 16;
    recorder_advance(&recorder, model->now_ns);
    if (action < 6 && model->depth < 8) {
        begin(region, model->now_ns);
        model->stack[model->depth++] = region;
        model->count[region]++;
    } else if (action < 13) {
        if (action < 12 && model->depth)
            region = model->stack[model->depth - 1];
        unsigned found = model->depth;
        while (found && model->stack[found - 1] != region)
            found--;
        assert_int_equal(end(region, model->now_ns), found > 0);
        model->depth = found ? found - 1 : model->depth;
    } else if (action == 13) {
        recorder_idle_begin(&recorder, model->now_ns);
        model->idle++;
    } else {
        assert_int_equal(recorder_idle_end(&recorder, model->now_ns), model->idle > 0);
        model->idle -= model->idle > 0;
    }
}

static int64_t busy_at_edge_ns(int64_t edge_ns)
{
    for (uint64_t i = 0; i < board.checkpoint_count; i++)
        if (board.checkpoints[i].time_ns >= edge_ns)
            return stopwatch_read_ns(board.checkpoints[i].busy, edge_ns);
    return stopwatch_read_ns(board.busy, edge_ns);
}

TEST(random_walks_match_the_model_in_every_bin)
{
    static const uint64_t longest_step_ns[] = {1, 100, 10000, 3000000};
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct model model = {0};
        reset(NULL);
        for (uint64_t i = 0; model.now_ns < WALK_MS * NS_PER_MS; i += 2) {
            uint64_t random = sampler_random(seed, i);
            int64_t next_ns = model.now_ns + (int64_t)(random / 64 % longest_step_ns[random % 4]);
            model_pass(&model, random % 61 ? next_ns : (next_ns / NS_PER_MS + 1) * NS_PER_MS);
            model_act(&model, sampler_random(seed, i + 1));
        }
        recorder_retire(&recorder, model.now_ns);
        for (int64_t bin = 0; bin < WALK_MS + 10; bin++)
            assert_int_equal(busy_at_edge_ns((bin + 1) * NS_PER_MS) -
                                 busy_at_edge_ns(bin * NS_PER_MS),
                             model.busy_ns[bin]);
        for (uint32_t region = 0; region <= C; region++)
            assert_region(region, model.count[region], model.total_ns[region],
                          model.self_ns[region]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(nesting_splits_self_time, reset),
        cmocka_unit_test_setup(recursion_counts_once, reset),
        cmocka_unit_test_setup(crossed_and_stray_ends_leave_later_pairs_right, reset),
        cmocka_unit_test_setup(idle_time_is_not_busy, reset),
        cmocka_unit_test_setup(nesting_past_the_limit_goes_to_overflow, reset),
        cmocka_unit_test_setup(an_outer_end_closes_the_excess_too, reset),
        cmocka_unit_test_setup(regions_without_a_name_or_room_go_to_overflow, reset),
        cmocka_unit_test_setup(flagged_regions_sum_their_changes_once, reset),
        cmocka_unit_test_setup(a_retired_board_carries_on_for_the_next_thread, reset),
        cmocka_unit_test_setup(random_walks_match_the_model_in_every_bin, reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
