/* hammer WAVES THREADS PAIRS EVENTS: waves of threads, each calling as fast as it can. */
#include <millimon.h>
#include <stdatomic.h>

#include "host.h"

enum { MAX_THREADS = 64 };

static long pairs, events;
static atomic_ulong next_event;

static void *hammer(void *unused)
{
    for (long i = 0; i < pairs; i++) {
        MILLIMON_SCOPE("outer");
        {
            MILLIMON_SCOPE("inner");
        }
    }
    for (long i = 0; i < events; i++)
        millimon_event(next_event++);
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 5);
    long waves = strtol(argv[1], NULL, 10);
    long count = strtol(argv[2], NULL, 10);
    pairs = strtol(argv[3], NULL, 10);
    events = strtol(argv[4], NULL, 10);
    CHECK(count <= MAX_THREADS);

    pthread_t threads[MAX_THREADS];
    for (long wave = 0; wave < waves; wave++) {
        for (long i = 0; i < count; i++)
            threads[i] = host_thread(hammer, NULL);
        for (long i = 0; i < count; i++)
            pthread_join(threads[i], NULL);
    }
    return 0;
}
