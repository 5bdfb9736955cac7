#include "cli/observe/cpu/probe.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/observe/cpu/switches.h"
#include "cli/observe/tree/procfs.h"
#include "proto/sender/parse.h"

static void say(struct probe *probe, const char *reason, const char *remedy)
{
    snprintf(probe->reason, sizeof probe->reason, "%s", reason);
    snprintf(probe->remedy, sizeof probe->remedy, "%s", remedy);
}

static void explain_refusal(struct probe *probe)
{
    char text[32];
    const char *next = text;
    int64_t level;
    procfs_read(AT_FDCWD, "/proc/sys/kernel/perf_event_paranoid", text, sizeof text);
    if (parse_number(&next, &level) && level > 2 && geteuid() != 0) {
        say(probe, "", "as root: sysctl kernel.perf_event_paranoid=2");
        snprintf(probe->reason, sizeof probe->reason,
                 "the kernel refuses perf events: kernel.perf_event_paranoid is %d", (int)level);
        return;
    }
    say(probe, "the kernel refuses perf events, by a security policy or for another user's process",
        "allow perf_event_open in the container's seccomp profile, or grant CAP_PERFMON");
}

void probe_explain(struct probe *probe, int error)
{
    *probe = (struct probe){.available = error == 0};
    if (error == SWITCHES_DECLINED) {
        say(probe, "MILLIMON_CPU_METHOD asks for polling", "unset MILLIMON_CPU_METHOD");
    } else if (error == -EACCES || error == -EPERM) {
        explain_refusal(probe);
    } else if (error == -ENOMEM) {
        say(probe, "there is too little lockable memory for the records",
            "raise ulimit -l, or kernel.perf_event_mlock_kb");
    } else if (error == -EMFILE) {
        say(probe, "a descriptor for each thread on each CPU would be too many",
            "start the program with millimon run, or raise ulimit -Hn");
    } else if (error == -EAGAIN) {
        say(probe, "threads kept starting and ending while the records were set up",
            "start the program with millimon run");
    } else if (error) {
        say(probe, "", "use Linux 4.3 or later, built with CONFIG_PERF_EVENTS");
        snprintf(probe->reason, sizeof probe->reason, "perf_event_open failed: %s",
                 strerror(-error));
    }
}

void probe_switches(struct probe *probe)
{
    struct switches switches;
    int error = switches_open(&switches);
    if (!error)
        error = switches_attach(&switches, 0);
    switches_close(&switches);
    probe_explain(probe, error);
}
