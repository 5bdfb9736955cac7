#include <errno.h>

#include "client-lib/include/millimon.h"
#include "client-lib/src/host/sampler.h"
#include "common/budget.h"
#include "proto/frames/frame.h"
#include "tests/unit/client/test.h"

TEST(fixed_sampling_keeps_the_first_of_each_run)
{
    struct sampler sampler = {.mode = MILLIMON_SAMPLING_FIXED, .one_in = 7};
    for (int i = 0; i < 100; i++)
        assert_int_equal(sampler_keeps(&sampler), i % 7 == 0);
    sampler.one_in = 0;
    assert_true(sampler_keeps(&sampler));
}

TEST(random_sampling_keeps_its_share_of_every_position)
{
    struct sampler sampler = {.mode = MILLIMON_SAMPLING_RANDOM, .one_in = 10, .seed = 1};
    unsigned kept[10] = {0};
    for (int i = 0; i < 100000; i++)
        kept[i % 10] += sampler_keeps(&sampler);
    for (int i = 0; i < 10; i++)
        assert_in_range(kept[i], 880, 1120);
}

TEST(sampling_is_parsed_strictly)
{
    static const char *const bad[] = {"",          "fixed",     "fixed:",          "fixed:0",
                                      "random:-1", "random:2x", "fixed:4294967296"};
    uint32_t mode = 0;
    uint32_t one_in = 0;
    assert_int_equal(sampler_parse("random:12", &mode, &one_in), 0);
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_int_equal(sampler_parse(bad[i], &mode, &one_in), -EINVAL);
    assert_int_equal(mode, MILLIMON_SAMPLING_RANDOM);
    assert_int_equal(one_in, 12);
}

TEST(a_budget_holds_its_share_when_the_prediction_is_low)
{
    struct budget budget;
    budget_init(&budget, 1, NS_PER_MS, 0);
    int64_t spent_ns = 0;
    for (int64_t now_ns = 0; now_ns < 100 * NS_PER_S; now_ns += NS_PER_MS) {
        if (budget_take(&budget, 100000, now_ns)) {
            budget_settle(&budget, 400000);
            spent_ns += 500000;
        }
    }
    assert_in_range(spent_ns, 100 * NS_PER_MS, 102 * NS_PER_MS);
}

TEST(a_budget_saves_no_more_than_its_burst)
{
    struct budget budget;
    budget_init(&budget, 1, NS_PER_MS, 0);
    for (int64_t now_ns = 0; now_ns <= 1000 * NS_PER_S; now_ns += 1000 * NS_PER_S)
        for (int i = 0; i < 6; i++)
            assert_int_equal(budget_take(&budget, NS_PER_MS / 4, now_ns), i < 4);
}

TEST(a_cost_above_the_burst_waits_until_it_is_earned)
{
    struct budget budget;
    budget_init(&budget, 1, NS_PER_MS, 0);
    assert_false(budget_take(&budget, 10 * NS_PER_MS, 9 * NS_PER_S - 1));
    assert_true(budget_take(&budget, 10 * NS_PER_MS, 9 * NS_PER_S));
    assert_false(budget_take(&budget, 10 * NS_PER_MS, 19 * NS_PER_S - 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fixed_sampling_keeps_the_first_of_each_run),
        cmocka_unit_test(random_sampling_keeps_its_share_of_every_position),
        cmocka_unit_test(sampling_is_parsed_strictly),
        cmocka_unit_test(a_budget_holds_its_share_when_the_prediction_is_low),
        cmocka_unit_test(a_budget_saves_no_more_than_its_burst),
        cmocka_unit_test(a_cost_above_the_burst_waits_until_it_is_earned),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
