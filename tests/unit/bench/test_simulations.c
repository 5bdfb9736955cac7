/* Whole comparisons on simulated machines, with the real order of runs and the real verdict. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "cli/bench/statistics.h"

enum { SIMULATIONS = 1000, VARIANTS = 4, ROUNDS = 50 };

/* Each figure is a share of the time that a run would take undisturbed. */
static const struct noise {
    const char *name;
    double normal;      /* the deviation of a bell curve */
    double skewed;      /* the mean of an exponential delay */
    double outliers;    /* the chance that a run takes 1.2 to 3 times as long */
    double drift, walk; /* for each run, steady and at random */
    double first;       /* the cost of going first in a round */
} noises[] = {
    {"normal", .normal = 0.02},
    {"skewed", .skewed = 0.03},
    {"outliers", .normal = 0.02, .outliers = 0.05},
    {"drift", .normal = 0.01, .drift = 0.005, .walk = 0.01},
    {"order", .normal = 0.01, .first = 0.03},
    {"all", 0.01, 0.02, 0.05, 0.005, 0.005, 0.01},
};
enum { NOISES = sizeof noises / sizeof noises[0] };

struct experiment {
    int instances, variants, runs;
    bool all_metrics;
    double percent;
    double slowdown; /* of the last variant of the last instance */
};

static double bell(unsigned short random[3])
{
    double radius = sqrt(-2 * log(1 - erand48(random)));
    return radius * cos(2 * M_PI * erand48(random));
}

static double disturbance(const struct noise *noise, unsigned short random[3])
{
    double factor = 1 + noise->normal * bell(random);
    factor -= noise->skewed * log(1 - erand48(random));
    return erand48(random) < noise->outliers ? factor * (1.2 + 1.8 * erand48(random)) : factor;
}

/* The metrics are disturbed independently, which is the worst case for false alarms. */
static void simulate_runs(const struct noise *noise, const struct experiment *experiment,
                          double slowdown, struct runs *runs, unsigned short random[3])
{
    int order[VARIANTS];
    double pace = 1;
    for (int round = 0; round < experiment->runs; round++) {
        statistics_order(order, experiment->variants, round, random);
        for (int place = 0; place < experiment->variants; place++) {
            pace *= 1 + noise->drift + noise->walk * bell(random);
            double cost = pace * (place == 0 ? 1 + noise->first : 1) *
                          (order[place] == experiment->variants - 1 ? 1 + slowdown : 1);
            double *const *values = runs[order[place]].values;
            values[METRIC_WALL][round] = cost * disturbance(noise, random);
            values[METRIC_CPU][round] = cost * disturbance(noise, random);
            values[METRIC_MEMORY][round] = 128 * floor(16 + 3 * erand48(random)); /* many ties */
        }
    }
}

/* Whether the suite fails; if there is a slowdown, only that variant counts. */
static bool fails(const struct noise *noise, const struct experiment *experiment,
                  unsigned short random[3])
{
    struct gate gate = {experiment->percent,
                        {true, experiment->all_metrics, experiment->all_metrics},
                        experiment->instances * (experiment->variants - 1)};
    double values[VARIANTS][METRIC_COUNT][ROUNDS];
    struct runs runs[VARIANTS];
    for (int i = 0; i < VARIANTS; i++)
        runs[i] = (struct runs){{values[i][0], values[i][1], values[i][2]}, experiment->runs};
    if (experiment->slowdown) {
        simulate_runs(noise, experiment, experiment->slowdown, runs, random);
        return statistics_verdict(&gate, &runs[experiment->variants - 1], runs).regressed;
    }
    for (int instance = 0; instance < experiment->instances; instance++) {
        simulate_runs(noise, experiment, 0, runs, random);
        for (int i = 1; i < experiment->variants; i++)
            if (statistics_verdict(&gate, &runs[i], runs).regressed)
                return true;
    }
    return false;
}

static void expect_failures(struct experiment experiment, int least, int most)
{
    print_message(
        "%d x %d variants, %2d runs, %s, %2.0f%% slower, above %.0f%%:", experiment.instances,
        experiment.variants, experiment.runs, experiment.all_metrics ? "all " : "wall",
        100 * experiment.slowdown, experiment.percent);
    int counts[NOISES] = {0};
    for (int i = 0; i < NOISES; i++) {
        unsigned short random[3] = {0x330e, (unsigned short)i, (unsigned short)experiment.runs};
        for (int simulation = 0; simulation < SIMULATIONS; simulation++)
            counts[i] += fails(&noises[i], &experiment, random);
        print_message(" %s %d", noises[i].name, counts[i]);
    }
    print_message(" of %d\n", SIMULATIONS);
    for (int i = 0; i < NOISES; i++)
        assert_in_range(counts[i], least, most);
}

/* --fail-above 0 is the hardest case: any other raises fewer alarms. */
static void a_command_against_itself_rarely_fails(void **state)
{
    (void)state;
    static const int runs[] = {2, 3, 5, 10, RUNS_DEFAULT, ROUNDS};
    for (size_t i = 0; i < sizeof runs / sizeof runs[0]; i++)
        expect_failures((struct experiment){1, 2, runs[i], false, 0, 0}, 0, SIMULATIONS / 20);
}

static void more_comparisons_raise_no_more_alarms(void **state)
{
    (void)state;
    expect_failures((struct experiment){1, 2, RUNS_DEFAULT, true, 0, 0}, 0, SIMULATIONS / 20);
    expect_failures((struct experiment){4, 4, 5, true, 0, 0}, 0, SIMULATIONS / 20);
    expect_failures((struct experiment){4, 4, RUNS_DEFAULT, true, 0, 0}, 0, SIMULATIONS / 20);
}

static void a_slowdown_at_the_threshold_rarely_fails(void **state)
{
    (void)state;
    expect_failures((struct experiment){1, 2, RUNS_DEFAULT, false, 5, 0.05}, 0, SIMULATIONS / 20);
}

static void ten_percent_slower_is_caught(void **state)
{
    (void)state;
    const int least = SIMULATIONS * 19 / 20;
    expect_failures((struct experiment){1, 2, RUNS_DEFAULT, false, 0, 0.1}, least, SIMULATIONS);
    expect_failures((struct experiment){1, 2, RUNS_DEFAULT, false, 5, 0.1}, least, SIMULATIONS);
    expect_failures((struct experiment){4, 4, RUNS_DEFAULT, true, 0, 0.1}, least, SIMULATIONS);
    expect_failures((struct experiment){4, 4, ROUNDS, true, 5, 0.1}, least, SIMULATIONS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_command_against_itself_rarely_fails),
        cmocka_unit_test(more_comparisons_raise_no_more_alarms),
        cmocka_unit_test(a_slowdown_at_the_threshold_rarely_fails),
        cmocka_unit_test(ten_percent_slower_is_caught),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
