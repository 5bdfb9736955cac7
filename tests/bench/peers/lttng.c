/* A begin and end pair against two LTTng-UST tracepoints. traced.sh gives it a session.
 * The last line says how many events that should have recorded. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "tests/bench/peers/tracepoints.h"

#include <stdatomic.h>
#include <stdio.h>

#include "tests/bench/client/pairs.h"

enum { ROUNDS = 3 }; /* each writes over half a megabyte */

static atomic_ulong events;

static void tracepoints(unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        lttng_ust_tracepoint(bench, begin, i % PAIRS_FEW_REGIONS);
        lttng_ust_tracepoint(bench, end, i % PAIRS_FEW_REGIONS);
    }
    events += 2UL * count;
}

int main(void)
{
    pairs_start();
    struct scenario scenarios[] = {
        {"one thread", PAIRS_FEW_REGIONS, .threads = 1},
        {"two threads", PAIRS_FEW_REGIONS, .threads = 2},
    };
    pairs_compare(scenarios, sizeof scenarios / sizeof *scenarios, tracepoints, ROUNDS);
    printf("%lu\n", events);
    return 0;
}
