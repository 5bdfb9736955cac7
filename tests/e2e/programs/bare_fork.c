/* Makes a child without running the fork handlers, as _Fork and clone do. Both then count spans of
 * one region, and the child exits inside another. */
#include <millimon.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "host.h"

static void count(int spans)
{
    for (int i = 0; i < spans; i++) {
        MILLIMON_SCOPE("span");
    }
}

int main(void)
{
    MILLIMON_SCOPE("main");
    count(100000); /* long enough for calls to take the common path */
    pid_t child = (pid_t)syscall(SYS_clone, (long)SIGCHLD, 0L, 0L, 0L, 0L);
    if (child == 0) {
        count(30);
        millimon_event(2);
        millimon_begin(millimon_region_define("child", 0));
        _exit(0);
    }
    CHECK(waitpid(child, NULL, 0) == child);
    millimon_event(1);
    host_pause();
    return 0;
}
