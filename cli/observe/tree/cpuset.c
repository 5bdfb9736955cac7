#include "cli/observe/tree/cpuset.h"

#include <fcntl.h>

#include "cli/observe/tree/cgroup.h"

void cpuset_open(struct cpuset *set, pid_t pid)
{
    *set = (struct cpuset){0};
    if (!cgroup_find_cpuset(pid, set->path))
        strcpy(set->path, "/sys/devices/system/cpu/online");
    cpuset_update(set, NULL);
}

/* As in "0-3,8". */
static void add_list(struct cpuset *set, const char *list)
{
    for (int64_t first, last; parse_number(&list, &first); list += *list == ',') {
        last = first;
        if (*list == '-') {
            list++;
            parse_number(&list, &last);
        }
        for (int64_t cpu = max_i64(first, 0); cpu <= last && cpu < CPUSET_MAX_CPUS; cpu++)
            CPU_SET_S((size_t)cpu, sizeof set->cpus, set->cpus);
    }
}

void cpuset_update(struct cpuset *set, const struct member *processes)
{
    char list[5 * CPUSET_MAX_CPUS / 2]; /* enough for every other one */
    procfs_read(AT_FDCWD, set->path, list, sizeof list);
    add_list(set, list);
    int64_t since_ns = set->read_ns;
    for (const struct member *process = processes; process; process = process->hh.next) {
        /* Where one may run matters only once it has run. */
        if (process->full_read_ns <= since_ns)
            continue;
        set->read_ns = max_i64(set->read_ns, process->full_read_ns);
        cpu_set_t affinity[sizeof set->cpus / sizeof set->cpus[0]];
        if (!process->end_ns && sched_getaffinity(process->pid, sizeof affinity, affinity) == 0)
            CPU_OR_S(sizeof affinity, set->cpus, set->cpus, affinity);
    }
    set->count = CPU_COUNT_S(sizeof set->cpus, set->cpus);
}

bool cpuset_has(const struct cpuset *set, unsigned cpu)
{
    return CPU_ISSET_S(cpu, sizeof set->cpus, set->cpus);
}
