/* Conclusions about a whole job: how evenly its ranks work, and where its memory is heading. */
#ifndef MODEL_FINDINGS_FORECAST_H
#define MODEL_FINDINGS_FORECAST_H

#include "daemon/model/jobs/job.h"

/* Busy time by rank, in the job's own source. The rank with most is the one that others wait for.
 */
struct balance {
    size_t ranks; /* with fewer than two, nothing else is set */
    uint64_t least_ns, mean_ns, most_ns;
    const struct process *slowest; /* the busiest process of that rank */
};

struct balance job_balance(const struct job *job);

/* The steepest rise of rss among a job's processes. NaN where there are too few events. */
struct leak {
    double kb_per_event, standard_error;
    double kb_per_s; /* of all running processes whose rise is beyond doubt; 0 if none */
};

/* Returns 0, or -EAGAIN as events.h does, having left out what it could not read. */
int job_leak(struct job *job, struct leak *out);

/* Seconds until the memory limit is reached at the present rate; NaN if that is not in sight. */
double job_seconds_to_limit(const struct job *job, const struct leak *leak);

#endif
