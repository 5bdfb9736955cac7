#include "cli/observe/tree/totals.h"
#include "tests/unit/run/test.h"

static int64_t report(struct tree_totals *totals, const struct account *account)
{
    struct totals open = {0};
    account_add_to(account, &open);
    totals_report(totals, &open);
    return totals->reported.values[USAGE_USER_NS];
}

TEST(a_child_counts_once_whenever_its_parent_is_read)
{
    struct tree_totals totals = {0};
    struct account parent = {.own = {{[USAGE_USER_NS] = 10}}},
                   child = {.own = {{[USAGE_USER_NS] = 100}}};
    totals_close(&totals, &child, &parent);
    assert_int_equal(report(&totals, &parent), 110);
    account_settle(&parent, &(struct totals){{[USAGE_USER_NS] = 10 + 105}});
    assert_int_equal(report(&totals, &parent), 115);
}

TEST(a_discarded_child_adds_to_those_waited_for)
{
    struct tree_totals totals = {0};
    struct account parent = {.waited = {{[USAGE_USER_NS] = 500}}, .discards = true},
                   child = {.own = {{[USAGE_USER_NS] = 100}}};
    totals_close(&totals, &child, &parent);
    assert_int_equal(report(&totals, &parent), 600);
}

TEST(totals_hold_while_a_child_is_in_transit)
{
    struct tree_totals totals = {0};
    assert_int_equal(report(&totals, &(struct account){.own = {{[USAGE_USER_NS] = 100}}}), 100);
    assert_int_equal(report(&totals, &(struct account){.own = {{[USAGE_USER_NS] = 20}}}), 100);
}

TEST(a_wavering_split_never_falls_or_inflates_the_sum)
{
    uint64_t seed = 1;
    struct totals totals = {0};
    for (int64_t sum = 1; sum < 1000000; sum += draw_below(&seed, 100)) {
        struct totals before = totals;
        int64_t system = draw_below(&seed, sum);
        totals_raise(&totals, &(struct totals){
                                  {[USAGE_USER_NS] = sum - system, [USAGE_SYSTEM_NS] = system}});
        assert_int_equal(totals.values[USAGE_USER_NS] + totals.values[USAGE_SYSTEM_NS], sum);
        assert_true(totals.values[USAGE_USER_NS] >= before.values[USAGE_USER_NS]);
        assert_true(totals.values[USAGE_SYSTEM_NS] >= before.values[USAGE_SYSTEM_NS]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_counts_once_whenever_its_parent_is_read),
        cmocka_unit_test(a_discarded_child_adds_to_those_waited_for),
        cmocka_unit_test(totals_hold_while_a_child_is_in_transit),
        cmocka_unit_test(a_wavering_split_never_falls_or_inflates_the_sum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
