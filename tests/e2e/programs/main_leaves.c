/* The main thread leaves by pthread_exit, so the process must end when its one worker does.
 * With an argument, the worker leaves the process unable to open a file. */
#include <millimon.h>
#include <sys/resource.h>

#include "host.h"

static pthread_t main_thread;

static void *outlive_main(void *forbid_files)
{
    pthread_join(main_thread, NULL);
    MILLIMON_SCOPE("worker");
    millimon_event(2);
    if (forbid_files)
        CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
    return NULL;
}

int main(int argc, char **argv)
{
    millimon_event(1);
    main_thread = pthread_self();
    pthread_detach(host_thread(outlive_main, argc > 1 ? argv[1] : NULL));
    pthread_exit(NULL);
}
