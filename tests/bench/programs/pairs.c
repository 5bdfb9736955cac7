/* pairs THREADS REGIONS: each thread has three spans of each region. It prints a line before that
 * and one when all is stored, and waits for a line after each. */
#include <millimon.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { SPANS = 3, MAX_REGIONS = 4095, FLUSH_TIMEOUT_MS = 20000 };

static millimon_region regions[MAX_REGIONS];
static unsigned long count;
static pthread_barrier_t all;

static void *work(void *unused)
{
    for (unsigned long i = 0; i < count * SPANS; i++) {
        millimon_begin(regions[i % count]);
        millimon_end(regions[i % count]);
    }
    pthread_barrier_wait(&all);
    return unused;
}

static int pause_when_stored(void)
{
    return millimon_flush(FLUSH_TIMEOUT_MS) != 0 || puts("stored") < 0 || fflush(stdout) != 0 ||
           getchar() == EOF;
}

int main(int argc, char **argv)
{
    unsigned threads = argc == 3 ? (unsigned)strtoul(argv[1], NULL, 10) : 0;
    count = threads ? strtoul(argv[2], NULL, 10) : 0;
    if (count == 0 || count > MAX_REGIONS || pause_when_stored())
        return 1;
    for (unsigned long i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "region %04lu", i);
        regions[i] = millimon_region_define(name, 0);
    }
    pthread_barrier_init(&all, NULL, threads + 1);
    pthread_t thread;
    for (unsigned i = 0; i < threads; i++)
        if (pthread_create(&thread, NULL, work, NULL) != 0)
            return 1;
    pthread_barrier_wait(&all);
    return pause_when_stored();
}
