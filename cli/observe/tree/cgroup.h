/* The memory controller, the cpuset and the quota of CPU time that a process runs under, in cgroup
 * v1 or v2. */
#ifndef CLI_OBSERVE_TREE_CGROUP_H
#define CLI_OBSERVE_TREE_CGROUP_H

#include <limits.h>
#include <sys/types.h>

#include "cli/observe/uplink.h"

struct cgroup_reader {
    const struct cgroup_files *files; /* NULL: there is none to be seen */
    char folder[PATH_MAX];
    size_t mount_length; /* of the start of `folder` that is the mount point */
    int64_t first_oom_kills, last_oom_kills;
};

/* It holds nothing that needs closing. MILLIMON_CGROUP_ROOT names a folder that stands in for "/",
 * with proc/self/cgroup and proc/self/mountinfo in it. */
void cgroup_find(struct cgroup_reader *cgroup, pid_t pid);

/* The file that lists its CPUs, in its group or the nearest ancestor with the controller. */
bool cgroup_find_cpuset(pid_t pid, char path[PATH_MAX]);

/* Queues a CGROUP frame, unless nothing can be read. */
void cgroup_send(struct cgroup_reader *cgroup, struct uplink *uplink);

struct cgroup_quota {
    struct cgroup_reader group;
    size_t level; /* the length of the folder of the nearest group that has one; 0: none has */
    int64_t first_ns, sent_ns; /* of the time throttled */
};

void cgroup_find_quota(struct cgroup_quota *quota, pid_t pid);

/* Queues a THROTTLED frame if there is news. */
void cgroup_send_quota(struct cgroup_quota *quota, struct uplink *uplink);

#endif
