/* The CPUs that a job may run on. Its affinity does not tell, since launchers and threading
 * libraries change that at will, within the cgroup's cpuset. */
#ifndef CLI_OBSERVE_TREE_CPUSET_H
#define CLI_OBSERVE_TREE_CPUSET_H

#include <limits.h>
#include <sched.h>
#include <stdbool.h>

#include "cli/observe/tree/member.h"

enum { CPUSET_MAX_CPUS = 8192 /* as many as Linux supports */ };

/* It only ever grows, and holds nothing that needs closing. */
struct cpuset {
    char path[PATH_MAX]; /* of the kernel's list */
    cpu_set_t cpus[CPUSET_MAX_CPUS / CPU_SETSIZE];
    int64_t read_ns; /* a process that has not been read since then is in `cpus` */
    int count;
};

/* That of a process; or all CPUs that are online, if it has none to be seen. */
void cpuset_open(struct cpuset *set, pid_t pid);

/* Adds what the cpuset has gained, and the CPUs of processes that have moved to another. */
void cpuset_update(struct cpuset *set, const struct member *processes);

bool cpuset_has(const struct cpuset *set, unsigned cpu);

#endif
