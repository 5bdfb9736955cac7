/* The cost of a begin and end pair under MILLIMON_DISABLE=1, against two bare timestamps. */
#include <millimon.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/bench/client/pairs.h"

enum { ROUNDS = 25 };

int main(void)
{
    const char *disable = getenv("MILLIMON_DISABLE");
    if (!disable || strcmp(disable, "1") != 0) {
        fputs("bench_disabled: start it with MILLIMON_DISABLE=1\n", stderr);
        return 1;
    }
    struct scenario scenarios[] = {
        {"region_disabled", PAIRS_FEW_REGIONS, .threads = 1},
        {"region_disabled_two_threads", PAIRS_FEW_REGIONS, .threads = 2},
    };
    pairs_compare(scenarios, sizeof scenarios / sizeof *scenarios, two_timestamps, ROUNDS);
    return millimon_off ? 0 : 1;
}
