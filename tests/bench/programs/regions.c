/* Defines that many regions, and has a hundred spans of each stored. It prints the CPU time in ns
 * that this took. Then it makes a span a millisecond until its input ends. */
#include <inttypes.h>
#include <millimon.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

enum { SPANS = 100, MAX_REGIONS = 4096, FLUSH_TIMEOUT_MS = 20000 };

int main(int argc, char **argv)
{
    static millimon_region regions[MAX_REGIONS];
    unsigned long count = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;
    millimon_snapshot before, after;
    if (count == 0 || count > MAX_REGIONS || millimon_start(NULL) != 0 ||
        millimon_flush(FLUSH_TIMEOUT_MS) != 0 || millimon_snapshot_capture(&before) != 0)
        return 1;
    for (unsigned long i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "region %04lu", i);
        regions[i] = millimon_region_define(name, 0);
    }
    for (unsigned long i = 0; i < count * SPANS; i++) {
        millimon_begin(regions[i % count]);
        millimon_end(regions[i % count]);
    }
    if (millimon_flush(FLUSH_TIMEOUT_MS) != 0 || millimon_snapshot_capture(&after) != 0)
        return 1;
    printf("%" PRId64 "\n", after.cpu_ns - before.cpu_ns);
    fflush(stdout);

    for (unsigned long i = 0, ended = 0; !ended; i++) {
        millimon_begin(regions[i % count]);
        ended = poll(&(struct pollfd){.fd = 0, .events = POLLIN}, 1, 1) != 0;
        millimon_end(regions[i % count]);
    }
    return 0;
}
