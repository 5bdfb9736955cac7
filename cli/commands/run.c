/* millimon run */
#include <poll.h>
#include <string.h>
#include <sys/wait.h>

#include "cli/commands/commands.h"
#include "cli/observe/child.h"
#include "cli/observe/monitor.h"
#include "cli/observe/signals/relay.h"
#include "cli/terminal/complain.h"
#include "cli/terminal/text.h"
#include "common/clock.h"
#include "proto/sender/pid_namespace.h"

static int wait_unmeasured(struct relay *relay)
{
    for (;;) {
        int64_t wait_ns = relay_serve(relay) - clock_now_ns();
        int status;
        for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
            if (pid == relay->child->pid)
                return status;
        ppoll(&(struct pollfd){.fd = relay->child->signals, .events = POLLIN}, 1,
              &(struct timespec){.tv_nsec = max_i64(wait_ns, 0)}, NULL);
    }
}

static int wait_measured(struct relay *relay, struct monitor *monitor)
{
    for (int64_t until_ns = INT64_MAX; !monitor->tree.root_end_ns;) {
        monitor_wait(monitor, relay->child->signals, until_ns);
        until_ns = relay_serve(relay);
        monitor_heed(monitor, relay->sigterm, relay->is_told_to_end);
        tree_reap(&monitor->tree, clock_now_ns());
    }
    return monitor->tree.root_status;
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
    struct relay relay;
    relay_open(&relay, &child, &monitor->tree.strangers);
    if ((error = monitor_open(monitor, child.pid, options.command[0])))
        complain("running the command unmeasured: /proc: %s", strerror(-error));
    monitor->tree.root_image_kb = child.image_kb;
    child_release(&child);
    status = error ? wait_unmeasured(&relay) : wait_measured(&relay, monitor);
    relay_close(&relay);
    if (!error)
        monitor_close(monitor);
    return relay_exit_status(&relay, status);
}
