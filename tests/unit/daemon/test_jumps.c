#include "daemon/model/timeline/jumps.h"
#include "tests/unit/daemon/support.h"

/* A job ends at each turn. Time then passes, and the clock jumps forward. */
static void only_time_that_passed_makes_a_job_old(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 200; seed++) {
        random_seed(seed);
        struct jumps jumps = {0};
        int64_t dates_ms[JUMPS_MAX], passed_ms[JUMPS_MAX], now_ms = START_MS, total_ms = 0;
        for (size_t i = 0; i < JUMPS_MAX; i++) {
            dates_ms[i] = now_ms;
            passed_ms[i] = total_ms;
            int64_t run_ms = 2 + 2 * (int64_t)random_below(500);
            int64_t jump_ms = (int64_t)random_below(BIT(random_below(36)));
            jumps_note(&jumps, now_ms + run_ms, now_ms + run_ms + jump_ms);
            now_ms += run_ms + jump_ms;
            total_ms += run_ms;
        }
        int64_t span_ms = 1 + 2 * (int64_t)random_below(5000);
        int64_t since_ms = jumps_count_back(&jumps, now_ms, span_ms);
        for (size_t i = 0; i < JUMPS_MAX; i++)
            assert_int_equal(dates_ms[i]<since_ms, total_ms - passed_ms[i]> span_ms);
    }
}

static void going_back_undoes_a_jump_and_short_ones_do_not_push_it_out(void **state)
{
    (void)state;
    struct jumps jumps = {0};
    jumps_note(&jumps, 1000, 900000);
    for (int64_t i = 0; i < 3 * JUMPS_MAX; i++)
        jumps_note(&jumps, 900000 + 10 * i, 900001 + 10 * i);
    assert_true(jumps_skipped(&jumps, 5000));
    jumps_note(&jumps, 990000, 1200);
    assert_false(jumps_skipped(&jumps, 5000));
    assert_int_equal(jumps_count_back(&jumps, 1300, 150), 950);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_time_that_passed_makes_a_job_old),
        cmocka_unit_test(going_back_undoes_a_jump_and_short_ones_do_not_push_it_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
