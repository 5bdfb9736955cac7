/* The cost of a begin and end pair, against two bare timestamps. */
#include "tests/bench/client/pairs.h"

enum { ROUNDS = 25 };

int main(void)
{
    pairs_start();
    struct scenario scenarios[] = {
        {"region_16", PAIRS_FEW_REGIONS, .threads = 1},
        {"region_1000", PAIRS_MANY_REGIONS, .threads = 1},
        {"region_16_two_threads", PAIRS_FEW_REGIONS, .threads = 2},
        {"region_1000_two_threads", PAIRS_MANY_REGIONS, .threads = 2},
    };
    pairs_compare(scenarios, sizeof scenarios / sizeof *scenarios, two_timestamps, ROUNDS);
    return 0;
}
