#include <stdlib.h>

#include "cli/observe/cpu/bins.h"
#include "common/budget.h"
#include "tests/unit/run/test.h"

enum { MAX_MS = 1000, CPUS = 3, STEPS_PER_MS = 10, STEP_NS = NS_PER_MS / STEPS_PER_MS };

struct record {
    int64_t next_ms, busy_ns;
    struct bin bins[MAX_MS];
};

static void take(void *context, int64_t start_ms, uint32_t bin_ms, const struct bin *bins,
                 size_t count)
{
    struct record *record = context;
    assert_int_equal(start_ms, record->next_ms);
    for (size_t i = 0; i < count; i++, record->next_ms += bin_ms) {
        assert_true(bins[i].busy_ns <= bins[i].alive_ns && record->next_ms < MAX_MS);
        record->bins[record->next_ms] = bins[i];
        record->busy_ns += (int64_t)bins[i].busy_ns;
    }
}

/* Applies every CPU's changes in a stretch of time, and adds the busy time up step by step. */
static void invent(uint64_t *seed, struct spans *spans, bool on[CPUS], int64_t from_ms,
                   int64_t until_ms, int64_t *expected_ns)
{
    for (int64_t step = from_ms * STEPS_PER_MS; step < until_ms * STEPS_PER_MS; step++) {
        for (uint32_t cpu = 0; cpu < CPUS; cpu++) {
            if (draw_below(seed, 15) == 0) {
                on[cpu] = !on[cpu];
                spans_apply(spans, &(struct change){step * STEP_NS, cpu + 1, cpu,
                                                    on[cpu] ? CHANGE_ON : CHANGE_OFF});
            }
            expected_ns[step / STEPS_PER_MS] += on[cpu] ? STEP_NS : 0;
        }
    }
}

TEST(random_schedules_give_exact_bins_however_they_are_read)
{
    for (uint64_t round = 0; round < 50; round++) {
        uint64_t seed = round;
        struct record record = {0};
        int64_t expected_ns[MAX_MS] = {0};
        bool on[CPUS] = {0};
        struct spans spans;
        spans_init(&spans, (struct bin_sink){take, &record}, CPUS, CPUS, 0);
        for (int64_t from_ms = 0, until_ms; from_ms < MAX_MS; from_ms = until_ms) {
            until_ms = min_i64(from_ms + draw_below(&seed, 600), MAX_MS);
            invent(&seed, &spans, on, from_ms, until_ms, expected_ns);
            spans_flush(&spans, until_ms);
            assert_int_equal(record.next_ms, until_ms);
        }
        for (int ms = 0; ms < MAX_MS; ms++) {
            assert_int_equal(record.bins[ms].busy_ns, expected_ns[ms]);
            assert_int_equal(record.bins[ms].alive_ns, CPUS * NS_PER_MS);
        }
        free(spans.cpus);
    }
}

TEST(births_deaths_and_a_wrong_guess)
{
    struct record record = {0};
    struct spans spans;
    spans_init(&spans, (struct bin_sink){take, &record}, 2, 1, 0);
    spans_guess(&spans, 1, 7);
    spans_apply(&spans, &(struct change){1 * NS_PER_MS, 7, 0, CHANGE_BIRTH});
    spans_apply(&spans, &(struct change){2 * NS_PER_MS, 8, 1, CHANGE_ON});
    spans_apply(&spans, &(struct change){3 * NS_PER_MS, 7, 0, CHANGE_DEATH});
    spans_flush(&spans, 4);
    static const int busy[] = {1, 1, 2, 1}, alive[] = {1, 2, 2, 1};
    for (int ms = 0; ms < 4; ms++) {
        assert_int_equal(record.bins[ms].busy_ns, busy[ms] * NS_PER_MS);
        assert_int_equal(record.bins[ms].alive_ns, alive[ms] * NS_PER_MS);
    }
    free(spans.cpus);
}

TEST(polling_carries_what_does_not_fit)
{
    struct record record = {0};
    struct spread spread = {.sink = {take, &record}, .cpu_count = 2};
    spread_advance(&spread, 40, 44 * NS_PER_MS, 1);
    assert_int_equal(record.busy_ns, 40 * NS_PER_MS);
    spread_advance(&spread, 80, 500 * NS_PER_MS, 1);
    assert_int_equal(record.busy_ns, 120 * NS_PER_MS);
    spread_finish(&spread, 81, 500 * NS_PER_MS);
    assert_int_equal(record.busy_ns, 500 * NS_PER_MS);
}

TEST(a_budget_keeps_its_share_at_any_cost)
{
    for (int64_t cost_ns = NS_PER_MS; cost_ns <= NS_PER_S; cost_ns *= 10) {
        struct budget budget;
        budget_init(&budget, 5, NS_PER_MS, 0);
        int64_t spent_ns = 0;
        for (int64_t now_ns = 0; now_ns <= 1000 * NS_PER_S; now_ns += 100 * NS_PER_MS) {
            if (budget_take(&budget, cost_ns, now_ns)) {
                spent_ns += cost_ns;
            }
        }
        assert_in_range(spent_ns, 4 * NS_PER_S, 5 * NS_PER_S + NS_PER_MS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_schedules_give_exact_bins_however_they_are_read),
        cmocka_unit_test(births_deaths_and_a_wrong_guess),
        cmocka_unit_test(polling_carries_what_does_not_fit),
        cmocka_unit_test(a_budget_keeps_its_share_at_any_cost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
