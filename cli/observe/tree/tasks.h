/* The threads of a process. */
#ifndef CLI_OBSERVE_TREE_TASKS_H
#define CLI_OBSERVE_TREE_TASKS_H

#include "cli/observe/tree/member.h"

/* Reads each one's state, and the totals that only living threads have. What one does after its
 * last reading is missed, so they are never too high. Adds to `read_cpu_ns` the CPU time that they
 * stand for. False if they may lack a thread's or a child's. */
bool tasks_read(struct member *process, int64_t *read_cpu_ns);

/* Appends its present threads, but for libmillimon's own. */
void tasks_list(const struct member *process, struct pids *tids);

/* A thread's CPU time now, or UNMEASURED. */
int64_t tasks_cpu_ns(const struct member *process, pid_t tid);

#endif
