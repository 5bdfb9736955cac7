/* Exits with 7 while its handlers, its destructors and another thread still use the library. */
#include <millimon.h>
#include <semaphore.h>

#include "host.h"

static void use_everything(void)
{
    MILLIMON_SCOPE("late");
    millimon_idle_begin();
    millimon_idle_end();
    millimon_stat_set("late", 1);
    millimon_event(1);
}

static void *use_once(void *unused)
{
    use_everything();
    return unused;
}

static void *use_forever(void *started)
{
    use_everything();
    sem_post(started);
    for (;;)
        use_everything();
    return NULL;
}

static void handler(void)
{
    use_everything();
    millimon_phase("late");
    millimon_mark("late");
    millimon_flush(10);
    pthread_join(host_thread(use_once, NULL), NULL);
    puts("handler");
}

__attribute__((destructor)) static void destructor(void)
{
    use_everything();
    millimon_stop();
    puts("destructor");
}

int main(void)
{
    /* Registered before the library's first use, so it runs after the library's own. */
    CHECK(atexit(handler) == 0);
    millimon_event(2);
    static sem_t started;
    sem_init(&started, 0, 0);
    pthread_detach(host_thread(use_forever, &started));
    sem_wait(&started);
    return 7;
}
