/* millimon watch */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/observe/child.h"
#include "cli/observe/monitor.h"
#include "cli/terminal/complain.h"
#include "cli/terminal/text.h"
#include "proto/sender/pid_namespace.h"

/* /proc answers for a thread's id too. */
static int check_target(pid_t pid)
{
    char path[48], text[4096];
    int64_t leader;
    if (!pid_namespace_has_proc())
        return complain("cannot watch process %d: " PID_NAMESPACE_NO_PROC, pid);
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    ssize_t length = procfs_read(AT_FDCWD, path, text, sizeof text);
    if (procfs_hides(pid))
        return complain("cannot watch process %d: /proc hides it from this user", pid);
    if (length == -ENOENT || pid == getpid())
        return complain("there is no process %d", pid);
    if (length < 0)
        return complain("cannot watch process %d: %s", pid, strerror((int)-length));
    if (parse_keyed(text, "Tgid:", &leader) && leader != pid)
        return complain("%d is a thread of process %d", pid, (int)leader);
    return 0;
}

/* A signal that is ignored, as under nohup, stays so. */
static int catch_endings(void)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
    sigset_t caught;
    sigemptyset(&caught);
    for (size_t i = 0; i < sizeof endings / sizeof endings[0]; i++) {
        struct sigaction action;
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&caught, endings[i]);
    }
    int fd = signalfd(-1, &caught, SFD_CLOEXEC);
    if (fd >= 0)
        sigprocmask(SIG_BLOCK, &caught, NULL);
    return fd;
}

int command_watch(int argc, char **argv)
{
    struct options options;
    int status;
    text_use_locale();
    if (!options_parse(&options, true, argc, argv, &status) || (status = check_target(options.pid)))
        return status;
    child_fill_streams();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    struct monitor *monitor = monitor_prepare(&options);
    if (!monitor->supervisor.has_daemon && !options.prmon)
        return complain("nothing to report to: there is no daemon, and no --prmon");
    int signals = catch_endings();
    int error = monitor_open(monitor, options.pid, NULL);
    if (error)
        return complain("cannot watch process %d: %s", options.pid, strerror(-error));
    uplink_notify(&monitor->uplink, "watch",
                  "misses a process that is orphaned before its first sample; run does not");
    while (monitor_wait(monitor, signals, INT64_MAX))
        continue;
    if (monitor->tree.root)
        monitor->tree.root->full_read_ns = 0;
    monitor_close(monitor);
    return monitor->prmon.failed || monitor->output_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
