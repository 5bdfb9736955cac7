/* Works out a job's overview, or takes it from the kept report that the job came from. Call
 * job_refresh first. */
#ifndef MODEL_FINDINGS_MEASURE_H
#define MODEL_FINDINGS_MEASURE_H

#include "daemon/model/jobs/job.h"

/* Leaves out the regions, so the result owns nothing. Returns 0, or -EAGAIN as events.h does. */
int measure_overview(struct job *job, int64_t now_ms, struct overview *out);

/* Of one process, or of the whole job if `process` is NULL. The caller frees the list. */
struct region_list measure_regions(const struct job *job, const struct process *process);

#endif
