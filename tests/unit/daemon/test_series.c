#include <stdlib.h>

#include "tests/unit/daemon/support.h"

/* Walks from the start as a poller would, and checks that each width follows on without a gap. */
static struct bin sum_of(const struct series *series, int64_t from_ms)
{
    struct bin sum = {0};
    int64_t change_ms = 0;
    for (int64_t at_ms = floor_to(from_ms, series_width_ms(series, from_ms, &change_ms));
         at_ms < series_end_ms(series);) {
        int64_t width_ms = series_width_ms(series, at_ms, &change_ms);
        int64_t stop_ms = min_i64(change_ms, ceil_to(series_end_ms(series), width_ms));
        assert_int_equal(at_ms % width_ms, 0);
        size_t count = (size_t)((stop_ms - at_ms) / width_ms);
        struct bin *bins = calloc(count, sizeof *bins);
        series_read(series, at_ms, width_ms, count, bins);
        for (size_t i = 0; i < count; i++) {
            assert_true(bins[i].busy_ns <= bins[i].alive_ns);
            sum = (struct bin){sum.busy_ns + bins[i].busy_ns, sum.alive_ns + bins[i].alive_ns};
        }
        free(bins);
        at_ms = stop_ms;
    }
    return sum;
}

/* Mostly onwards, by anything from a millisecond to days; sometimes back, as late data does. */
static struct bin add_random_run(struct series *series, int64_t *end_ms)
{
    static const int64_t widths_ms[] = {1, 1, 1, 7, 100, 333, 1000, 60001};
    struct bin bins[50];
    struct bin_run run = {*end_ms, widths_ms[random_below(8)], 1 + random_below(50), bins, NULL};
    if (random_below(4) == 0)
        run.start_ms += (int64_t)random_below(BIT(random_below(30)));
    else if (random_below(4) == 0)
        run.start_ms =
            max_i64(START_MS, run.start_ms - (int64_t)random_below(BIT(random_below(30))));
    for (size_t i = 0; i < run.count; i++) {
        bins[i].alive_ns = random_below((uint64_t)(run.bin_ms * NS_PER_MS * 4));
        bins[i].busy_ns = random_below(bins[i].alive_ns + 1);
    }
    series_add(series, &run);
    *end_ms = max_i64(*end_ms, bin_run_end_ms(&run));
    return bin_run_sum_from(&run, INT32_MIN);
}

static void assert_same_sum(struct bin sum, struct bin expected)
{
    assert_int_equal(sum.busy_ns, expected.busy_ns);
    assert_int_equal(sum.alive_ns, expected.alive_ns);
}

static void assert_same_newest(const struct series *series, const struct series *restored)
{
    enum { BINS = 500 };
    struct bin bins[2][BINS];
    int64_t start_ms = ceil_to(series_end_ms(series), 100) - BINS * 100;
    series_read(series, start_ms, 100, BINS, bins[0]);
    series_read(restored, start_ms, 100, BINS, bins[1]);
    assert_memory_equal(bins[0], bins[1], sizeof bins[0]);
}

TEST(sums_survive_merging_and_saving)
{
    for (uint64_t seed = 0; seed < 150; seed++) {
        enum series_kind kind = (enum series_kind)(seed % 3);
        struct series *series = series_create(kind);
        struct series *restored = NULL;
        struct bin total = {0};
        int64_t end_ms = START_MS;
        random_seed(seed);
        for (int step = 1; step <= (seed < 6 ? 150 : 15); step++) {
            struct bin added = add_random_run(series, &end_ms);
            total = (struct bin){total.busy_ns + added.busy_ns, total.alive_ns + added.alive_ns};
            if (step % 15 != 0 && random_below(3) > 0)
                continue;
            struct bytes save = {0};
            struct saving saving = {.scope = SAVE_CHANGES, .out = &save};
            series_save(series, &saving);
            struct reader in = reader_of(save.data, save.size);
            series_load(&restored, kind, &(struct loading){.in = &in});
            assert_false(in.failed || reader_more(&in));
            bytes_free(&save);
            if (step % 15 == 0) {
                assert_same_sum(sum_of(series, START_MS), total);
                assert_same_sum(sum_of(restored, START_MS), total);
                assert_same_newest(series, restored);
            }
        }
        series_destroy(series);
        series_destroy(restored);
    }
}

TEST(a_month_keeps_a_fine_minute_a_finer_hour_and_a_fixed_size)
{
    enum { HOUR_MS = 3600000 };
    struct series *series = series_create(SERIES_JOB);
    struct bin hour = {HOUR_MS * NS_PER_MS / 3, HOUR_MS * NS_PER_MS};
    struct bin hours[24];
    for (size_t i = 0; i < 24; i++)
        hours[i] = hour;
    for (int64_t day = 0; day < 30; day++)
        series_add(series,
                   &(struct bin_run){START_MS + day * 24 * HOUR_MS, HOUR_MS, 24, hours, NULL});
    int64_t unused_ms = 0;
    assert_int_equal(series_width_ms(series, series_end_ms(series) - 60000, &unused_ms), 1);
    assert_int_equal(series_width_ms(series, series_end_ms(series) - HOUR_MS, &unused_ms), 100);
    assert_int_equal(sum_of(series, START_MS).busy_ns, 720 * hour.busy_ns);

    struct bytes save = {0};
    series_save(series, &(struct saving){.scope = SAVE_FINAL, .out = &save});
    assert_true(save.size < 200000);
    bytes_free(&save);
    series_destroy(series);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums_survive_merging_and_saving),
        cmocka_unit_test(a_month_keeps_a_fine_minute_a_finer_hour_and_a_fixed_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
