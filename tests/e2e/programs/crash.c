/* crash EVENTS: records that many events, pauses, records as many again, and at once faults with
 * regions open in two threads. */
#include <millimon.h>
#include <semaphore.h>
#include <sys/mman.h>

#include "host.h"

static void *wait_in_region(void *entered)
{
    pthread_setname_np(pthread_self(), "bystander");
    MILLIMON_SCOPE("waiting");
    sem_post(entered);
    pause();
    return NULL;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    uint64_t events = strtoull(argv[1], NULL, 10);
    volatile char *forbidden = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    static sem_t entered;
    sem_init(&entered, 0, 0);
    host_thread(wait_in_region, &entered);
    sem_wait(&entered);

    MILLIMON_SCOPE("outer");
    for (uint64_t event = 0; event < 2 * events; event++) {
        if (event == events)
            host_pause();
        millimon_event(event);
        MILLIMON_SCOPE("inner");
        if (event == 2 * events - 1)
            *forbidden = 1;
    }
    return 0;
}
