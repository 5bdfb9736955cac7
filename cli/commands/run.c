/* millimon run */
#include <poll.h>
#include <string.h>
#include <sys/wait.h>

#include "cli/commands/commands.h"
#include "cli/observe/child.h"
#include "cli/observe/monitor.h"
#include "cli/terminal/complain.h"
#include "cli/terminal/text.h"
#include "common/clock.h"
#include "proto/sender/pid_namespace.h"

static int wait_unmeasured(struct child *child)
{
    for (;;) {
        poll(&(struct pollfd){.fd = child->signals, .events = POLLIN}, 1, -1);
        child_relay(child);
        int status;
        for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
            if (pid == child->pid)
                return status;
    }
}

static int wait_measured(struct child *child, struct monitor *monitor)
{
    while (!monitor->tree.root_end_ns) {
        monitor_wait(monitor, child->signals);
        child_relay(child);
        tree_reap(&monitor->tree, clock_now_ns());
    }
    int status = monitor->tree.root_status;
    monitor_close(monitor);
    return status;
}

int command_run(int argc, char **argv)
{
    struct options options;
    int status;
    text_use_locale();
    if (!options_parse(&options, false, argc, argv, &status))
        return status;
    struct child child;
    child_prepare(&child, options.command);
    if (!pid_namespace_has_proc()) {
        complain("running the command unmeasured: " PID_NAMESPACE_NO_PROC);
        child_exec(&child);
    }
    struct monitor *monitor = monitor_prepare(&options);
    int error = child_start(&child, monitor->id);
    if (error) {
        complain("running the command unmeasured: %s", strerror(-error));
        child_exec(&child);
    }
    if ((error = monitor_open(monitor, child.pid, options.command[0])))
        complain("running the command unmeasured: /proc: %s", strerror(-error));
    monitor->tree.root_image_kb = child.image_kb;
    child_release(&child);
    status = error ? wait_unmeasured(&child) : wait_measured(&child, monitor);
    /* After Ctrl-C, a shell abandons its script or loop only if its child died of the signal. */
    if (child.caller_interrupted && WIFSIGNALED(status) && WTERMSIG(status) == SIGINT) {
        signal(SIGINT, SIG_DFL);
        child_imitate(SIGINT);
    }
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
