/* The cost of recording a call in a memoization profile, against two bare timestamps. */
#include <millimon.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "tests/bench/client/compare.h"

enum { CALLS = 32000, ROUNDS = 8, PASSES = 20, WARM_UP_CALLS = 2000000 };

struct scenario {
    const char *name;
    uint64_t distinct; /* a power of two */
    uint32_t approximation_bits;
    int fresh; /* each pass has a new profile, so nearly every call adds an entry */
    millimon_memo *memo;
    struct comparison best;
};

static struct scenario *current;

/* The inputs come in random order, which neither the prefetcher nor the predictor can follow. */
static void calls(unsigned count)
{
    static uint64_t state = 1;
    for (unsigned i = 0; i < count; i++) {
        state = state * UINT64_C(6364136223846793005) + 1;
        double x = (double)(state >> 32U & (current->distinct - 1));
        double y = x * x;
        millimon_memo_record(current->memo, (const void *[]){&x, &y});
    }
}

static void run(struct scenario *scenario)
{
    current = scenario;
    if (!scenario->memo || scenario->fresh) {
        millimon_memo_destroy(scenario->memo);
        millimon_memo_options options = {
            .size = sizeof options,
            .name = scenario->name,
            .types = (millimon_type[]){MILLIMON_DOUBLE, MILLIMON_DOUBLE},
            .inputs = 1,
            .outputs = 1,
            .approximation_bits = scenario->approximation_bits,
        };
        if (millimon_memo_create(&options, &scenario->memo) != 0)
            abort();
        calls(scenario->fresh ? 0 : WARM_UP_CALLS);
    }
    compare_keep_best(&scenario->best, compare(calls, two_timestamps, CALLS, ROUNDS));
}

int main(void)
{
    compare_isolate();
    if (millimon_start(NULL) != 0 || millimon_off) {
        fputs("bench_memo: the library did not start\n", stderr);
        return 1;
    }
    struct scenario scenarios[] = {
        {"memo_16_inputs", .distinct = 16},
        {"memo_262144_inputs", .distinct = 1U << 18U},
        {"memo_new_inputs", .distinct = 1U << 31U, .fresh = 1},
        {"memo_past_the_bound", .distinct = 1U << 31U},
        {"memo_approximate", .distinct = 1U << 18U, .approximation_bits = 44},
    };
    size_t count = sizeof scenarios / sizeof *scenarios;
    /* They take turns, so that a slow spell of the machine does not fall on one alone. */
    for (unsigned pass = 0; pass < PASSES; pass++)
        for (size_t i = 0; i < count; i++)
            run(&scenarios[i]);
    for (size_t i = 0; i < count; i++)
        compare_print(scenarios[i].name, scenarios[i].best);
    return 0;
}
