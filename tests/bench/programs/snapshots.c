/* For each line of input, records that many full snapshots as fast as they can be stored. It then
 * prints the last one's number, CPU time, vmem, rss, pss and swap. With any argument, the numbers
 * are scattered. */
#include <inttypes.h>
#include <millimon.h>
#include <stdio.h>
#include <stdlib.h>

/* Well within the journal, so that none is dropped. */
enum { EVENTS_PER_FLUSH = 50000, FLUSH_TIMEOUT_MS = 20000 };

static int64_t below(int64_t limit)
{
    static uint64_t state = 1;
    state = state * UINT64_C(6364136223846793005) + 1;
    return (int64_t)(state >> 33U) % limit;
}

/* A unit of work takes some milliseconds, and memory wanders by whole pages. */
static void advance(millimon_snapshot *snapshot)
{
    int64_t cpu_ns = 1000000 + below(9000000);
    snapshot->cpu_ns += cpu_ns;
    snapshot->wall_ns += cpu_ns + below(1000000);
    snapshot->rss_kb += 4 * (below(129) - 64);
    snapshot->vmem_kb = 2 * snapshot->rss_kb + 1024 * below(4);
    snapshot->pss_kb = snapshot->rss_kb - 20000 - below(100);
    snapshot->swap_kb = 4 * below(16);
}

/* No two counts give the same number, since each step can be undone. */
static uint64_t scatter(uint64_t count)
{
    uint32_t mixed = (uint32_t)count * 0x9e3779b1U;
    return (mixed ^ mixed >> 15U) * 0x85ebca6bU;
}

int main(int argc, char **argv)
{
    (void)argv;
    millimon_snapshot snapshot;
    if (millimon_start(NULL) != 0 || millimon_snapshot_capture(&snapshot) != 0)
        return 1;
    snapshot.rss_kb = 4000000;
    uint64_t number = 0;
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        for (uint64_t end = number + strtoull(line, NULL, 10); number < end;) {
            advance(&snapshot);
            millimon_event_record(argc > 1 ? scatter(number) : number, &snapshot);
            number++;
            if ((number % EVENTS_PER_FLUSH == 0 || number == end) &&
                millimon_flush(FLUSH_TIMEOUT_MS) != 0)
                return 1;
        }
        printf("%" PRIu64 " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 "\n",
               number - 1, snapshot.cpu_ns, snapshot.vmem_kb, snapshot.rss_kb, snapshot.pss_kb,
               snapshot.swap_kb);
        fflush(stdout);
    }
    return 0;
}
