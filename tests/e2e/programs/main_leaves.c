/* The main thread leaves by pthread_exit, so the process must end when its one worker does. */
#include <millimon.h>

#include "host.h"

static pthread_t main_thread;

static void *outlive_main(void *unused)
{
    pthread_join(main_thread, NULL);
    MILLIMON_SCOPE("worker");
    millimon_event(2);
    return unused;
}

int main(void)
{
    millimon_event(1);
    main_thread = pthread_self();
    pthread_detach(host_thread(outlive_main, NULL));
    pthread_exit(NULL);
}
