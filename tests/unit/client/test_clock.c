#include "client-lib/src/host/clock.h"
#include "client-lib/src/host/proc.h"
#include "proto/frames/frame.h"
#include "tests/unit/client/test.h"

enum { TICKS_PER_NS = 4 };

static int64_t rebase(struct thread_clock *clock, int64_t now_ns, uint64_t bracket_ticks)
{
    uint64_t tick = (uint64_t)now_ns * TICKS_PER_NS;
    return clock_rebase(clock, tick - bracket_ticks / 2, now_ns, tick + bracket_ticks / 2);
}

static struct thread_clock calibrated(void)
{
    struct thread_clock clock = {.use_ticks = true};
    for (int64_t ms = 1; ms <= 3; ms++) {
        assert_int_equal(clock.ticks_to_edge, 0);
        rebase(&clock, ms * NS_PER_MS + 500, 100);
    }
    return clock;
}

TEST(extrapolation_stops_at_the_edge)
{
    struct thread_clock clock = calibrated();
    uint64_t edge = 4 * NS_PER_MS * TICKS_PER_NS;
    int64_t now_ns = 0;
    assert_true(clock_extrapolate(&clock, edge - 1, &now_ns));
    assert_int_equal(now_ns, 4 * NS_PER_MS - 1);
    assert_false(clock_extrapolate(&clock, edge, &now_ns));
    assert_false(clock_extrapolate(&clock, edge - 100, &now_ns));
    assert_false(clock_extrapolate(&clock, 0, &now_ns));
    assert_int_equal(rebase(&clock, 4 * NS_PER_MS - 50, 100), 4 * NS_PER_MS - 1);
}

TEST(an_interrupted_reading_is_not_extrapolated)
{
    struct thread_clock clock = calibrated();
    rebase(&clock, 5 * NS_PER_MS, 100000);
    assert_int_equal(clock.ticks_to_edge, 0);
    rebase(&clock, 3600 * NS_PER_S, 100);
    assert_int_not_equal(clock.ticks_to_edge, 0);
}

TEST(ticks_that_ran_on_through_a_suspend_are_not_believed)
{
    struct thread_clock clock = calibrated();
    uint64_t tick = 60 * NS_PER_S * TICKS_PER_NS;
    clock_rebase(&clock, tick, 5 * NS_PER_MS, tick);
    assert_int_equal(clock.ticks_to_edge, 0);
}

TEST(the_real_clock_is_followed_closely)
{
    enum { TOLERANCE_NS = 20000 };
    struct thread_clock clock = {.use_ticks = proc_ticks_trusted()};
    int64_t last_ns = 0;
    for (int i = 0; i < 300000; i++) {
        int64_t before_ns = clock_now_ns();
        int64_t now_ns = clock_read(&clock);
        assert_in_range(now_ns, before_ns - TOLERANCE_NS, clock_now_ns() + TOLERANCE_NS);
        assert_true(now_ns >= last_ns);
        last_ns = now_ns;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(extrapolation_stops_at_the_edge),
        cmocka_unit_test(an_interrupted_reading_is_not_extrapolated),
        cmocka_unit_test(ticks_that_ran_on_through_a_suspend_are_not_believed),
        cmocka_unit_test(the_real_clock_is_followed_closely),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
