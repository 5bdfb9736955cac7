/* The program that the cluster's jobs run. Its arguments are steps, which it takes in order:
 *   burn=S      use S seconds of CPU time
 *   hold=MIB    take so much more memory
 *   leak        take more until it is killed
 *   pause=FILE  make the file, and wait until it is removed
 *   events      from here on, record an event in each tenth of a second of a pause
 * At the end it prints what it used, which is what a report must agree with. */
#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "client-lib/include/millimon.h"

enum { TICK_US = 100000, MIB = 1 << 20 };

static bool records_events;
static int events;

static double cpu_s(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

static void burn(double seconds)
{
    for (double until_s = cpu_s() + seconds; cpu_s() < until_s;)
        for (volatile int i = 0; i < 100000; i++)
            continue;
}

static void hold(double mib)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
    if (mmap(NULL, (size_t)(mib * MIB), PROT_READ | PROT_WRITE, flags, -1, 0) == MAP_FAILED)
        err(EXIT_FAILURE, "mmap");
}

static void leak(void)
{
    for (;; usleep(TICK_US))
        hold(2);
}

static void pause_at(const char *file)
{
    if (close(creat(file, 0644)) != 0)
        err(EXIT_FAILURE, "%s", file);
    for (; access(file, F_OK) == 0; usleep(TICK_US))
        if (records_events)
            millimon_event(events++);
}

static void take(const char *step)
{
    if (strncmp(step, "burn=", 5) == 0)
        burn(strtod(step + 5, NULL));
    else if (strncmp(step, "hold=", 5) == 0)
        hold(strtod(step + 5, NULL));
    else if (strcmp(step, "leak") == 0)
        leak();
    else if (strncmp(step, "pause=", 6) == 0)
        pause_at(step + 6);
    else if (strcmp(step, "events") == 0)
        records_events = true;
    else
        errx(EXIT_FAILURE, "%s is no step", step);
}

int main(int argc, char **argv)
{
    if (argc == 1) {
        hold(40);
        burn(1);
    }
    for (int i = 1; i < argc; i++)
        take(argv[i]);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("solver used %.3f s, %ld kB, %d events\n", cpu_s(), usage.ru_maxrss, events);
    return EXIT_SUCCESS;
}
