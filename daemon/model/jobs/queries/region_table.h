/* Regions merged by name across threads and processes. */
#ifndef MODEL_JOBS_QUERIES_REGION_TABLE_H
#define MODEL_JOBS_QUERIES_REGION_TABLE_H

#include "daemon/model/jobs/job.h"

/* Both give the regions that were entered, sorted, for the caller to free. Call job_refresh first.
 * The first is of one process, or of the whole job if `process` is NULL. */
struct region_list region_table_build(const struct job *job, struct process *process);
struct region_list region_table_collect(struct process *const *processes, size_t count);

#endif
