/* The cost of an event, against the process's CPU clock and one read of statm. The best round has
 * no reading of pss in it; the budget holds those to 0.3% of wall time. */
#include <fcntl.h>
#include <millimon.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "tests/bench/client/compare.h"

enum { EVENTS = 500, ROUNDS = 400 };

static int statm;

static void bare_readings(unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        struct timespec now;
        char text[160];
        if (clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now) < 0 ||
            pread(statm, text, sizeof text, 0) <= 0)
            abort();
    }
}

static void events(unsigned count)
{
    static uint64_t number;
    for (unsigned i = 0; i < count; i++)
        millimon_event(number++);
}

static int run(const char *name, size_t resident_bytes)
{
    void *memory = mmap(NULL, resident_bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (memory == MAP_FAILED) {
        perror("bench_event: mmap");
        return 1;
    }
    compare_print(name, compare(events, bare_readings, EVENTS, ROUNDS));
    munmap(memory, resident_bytes);
    return 0;
}

int main(void)
{
    compare_isolate();
    statm = open("/proc/self/statm", O_RDONLY);
    if (statm < 0 || millimon_start(NULL) != 0 || millimon_off) {
        fputs("bench_event: no /proc, or the library did not start\n", stderr);
        return 1;
    }
    return run("event_10mb", 10 << 20) || run("event_1gb", 1 << 30);
}
