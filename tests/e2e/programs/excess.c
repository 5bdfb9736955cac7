/* excess THREADS REGIONS PAUSE_US: so many threads, all alive at once, each go through so many
 * regions, and pause in each. It then prints a line, and flushes. */
#include <millimon.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_THREADS = 5000, STACK_BYTES = 256 << 10, FLUSH_TIMEOUT_MS = 60000 };

static long regions, pause_us;
static pthread_barrier_t all_done;

static void *work(void *unused)
{
    for (long i = 0; i < regions; i++) {
        char name[32];
        snprintf(name, sizeof name, "region %ld", i);
        millimon_region region = millimon_region_define(name, 0);
        millimon_begin(region);
        if (pause_us > 0)
            usleep((useconds_t)pause_us);
        millimon_end(region);
    }
    pthread_barrier_wait(&all_done);
    return unused;
}

int main(int argc, char **argv)
{
    static pthread_t threads[MOST_THREADS];
    unsigned long count = argc == 4 ? strtoul(argv[1], NULL, 10) : 0;
    if (count == 0 || count > MOST_THREADS)
        return 2;
    regions = strtol(argv[2], NULL, 10);
    pause_us = strtol(argv[3], NULL, 10);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, STACK_BYTES);
    pthread_barrier_init(&all_done, NULL, (unsigned)count);
    for (size_t i = 0; i < count; i++)
        if (pthread_create(&threads[i], &small, work, NULL) != 0)
            return 1;
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    puts("done");
    fflush(stdout);
    return millimon_flush(FLUSH_TIMEOUT_MS) != 0;
}
