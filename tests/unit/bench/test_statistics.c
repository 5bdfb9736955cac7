#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "cli/bench/statistics.h"

#define assert_near(value, expected) assert_true(fabs((value) / (expected)-1) < 1e-4)

static void center_ignores_an_outlier(void **state)
{
    (void)state;
    struct center odd = statistics_center((double[]){4, 100, 1, 2, 3}, 5);
    assert_true(odd.median == 3 && odd.spread == 1 && odd.min == 1 && odd.max == 100);
    struct center even = statistics_center((double[]){8, 1, 2, 4}, 4);
    assert_true(even.median == 3 && even.spread == 1.5);
    assert_true(isnan(statistics_center((double[]){1, NAN, 2}, 3).median));
}

static void critical_t_matches_the_tables(void **state)
{
    (void)state;
    assert_near(statistics_critical_t(0.05, 1), 12.706);
    assert_near(statistics_critical_t(0.05, 2), 4.3027);
    assert_near(statistics_critical_t(0.05, 11), 2.2010);
    assert_near(statistics_critical_t(0.01, 30), 2.7500);
    assert_near(statistics_critical_t(0.001, 5), 6.8688);
    assert_near(statistics_critical_t(0.05, 5999), 1.9604);
}

static void ratio_matches_a_worked_example(void **state)
{
    (void)state;
    /* The logarithms -5, .1, .2, .3, 9 are winsorized to .1, .1, .2, .3, .3. */
    double base[] = {1, 2, 3, 4, 5};
    double values[] = {exp(9), 2 * exp(0.1), 3 * exp(0.3), 4 * exp(-5), 5 * exp(0.2)};
    double reach = 4.30265 * sqrt(0.04 / (3 * 2));
    struct ratio ratio = statistics_ratio(values, base, 5, 0, 0.05);
    assert_near(ratio.estimate, exp(0.2));
    assert_near(ratio.low, exp(0.2 - reach));
    assert_near(ratio.high, exp(0.2 + reach));
    assert_near(statistics_ratio(base, values, 5, 0, 0.05).low, 1 / ratio.high);
}

static void too_little_gives_no_interval(void **state)
{
    (void)state;
    struct ratio one = statistics_ratio((double[]){3}, (double[]){2}, 1, 0, 0.05);
    assert_near(one.estimate, 1.5);
    assert_true(isnan(one.low) && isnan(one.high));
    assert_true(isnan(statistics_ratio((double[]){1, 1}, (double[]){1, 0}, 2, 0, 0.05).estimate));
}

static void ties_leave_doubt(void **state)
{
    (void)state;
    struct ratio step =
        statistics_ratio((double[]){11, 11, 11}, (double[]){10, 10, 10}, 3, 1, 0.05);
    assert_true(step.low < 1 && step.high > 1.1);
}

static void each_variant_takes_each_place(void **state)
{
    (void)state;
    enum { COUNT = 5, ROUNDS = 1000 };
    unsigned short random[3] = {1, 2, 3};
    int order[COUNT];
    int taken[COUNT][COUNT] = {0};
    for (int round = 0; round < ROUNDS; round++) {
        statistics_order(order, COUNT, round, random);
        unsigned seen = 0;
        for (int place = 0; place < COUNT; place++) {
            seen |= 1U << (unsigned)order[place];
            taken[order[place]][place]++;
        }
        assert_int_equal(seen, (1U << COUNT) - 1);
    }
    for (int variant = 0; variant < COUNT; variant++) {
        for (int place = 0; place < COUNT; place++) {
            assert_in_range(taken[variant][place], 140, 260);
            assert_int_equal(taken[variant][place], taken[variant][COUNT - 1 - place]);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(center_ignores_an_outlier),
        cmocka_unit_test(critical_t_matches_the_tables),
        cmocka_unit_test(ratio_matches_a_worked_example),
        cmocka_unit_test(too_little_gives_no_interval),
        cmocka_unit_test(ties_leave_doubt),
        cmocka_unit_test(each_variant_takes_each_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
