/* fork_storm CHILDREN: forks while another thread is busy in the library, and so may hold its
 * locks.
 */
#include <millimon.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "host.h"

static atomic_bool done;

static void *keep_calling(void *unused)
{
    while (!done) {
        millimon_region_define("parent", 0);
        millimon_stat_set("parent", 1);
        millimon_event(0);
    }
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    millimon_event(0);
    CHECK(millimon_flush(10000) == 0);
    pthread_t thread = host_thread(keep_calling, NULL);
    for (long i = strtol(argv[1], NULL, 10); i > 0; i--) {
        pid_t child = fork();
        if (child == 0) {
            alarm(10); /* a deadlocked child must not outlive the test */
            millimon_region region = millimon_region_define("child", 0);
            millimon_begin(region);
            millimon_event(1);
            millimon_end(region);
            _exit(0);
        }
        int status;
        CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
    }
    done = 1;
    pthread_join(thread, NULL);
    return 0;
}
