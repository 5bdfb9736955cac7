/* Regions by call path, merged by name across threads and processes. In the call tree a node's
 * WEIGHT_CPU is its self time in nanoseconds, and its WEIGHT_CALLS its finished spans. */
#ifndef MODEL_JOBS_QUERIES_REGION_TREE_H
#define MODEL_JOBS_QUERIES_REGION_TREE_H

#include "daemon/model/jobs/job.h"

uint32_t region_tree_add_node(struct calltree *tree, uint32_t parent, const char *name,
                              uint64_t count, uint64_t self_ns);
void region_tree_add(struct calltree *tree, const struct process *process);

/* Of one process, or of the whole job if `process` is NULL. Call job_refresh first. */
struct calltree region_tree_build(const struct job *job, const struct process *process);

/* Adds one node for what the totals have and the paths lack: a client need not tell any. */
void region_tree_complete(struct calltree *tree, const struct region_list *totals);

#endif
