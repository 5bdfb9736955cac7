/* Where a job's time in regions goes, and whether its ranks share the work evenly. */
#ifndef MODEL_FINDINGS_EVIDENCE_SHARES_H
#define MODEL_FINDINGS_EVIDENCE_SHARES_H

#include "daemon/model/jobs/job.h"

/* Summed over threads. Spans that are still open count so far. */
struct region_time {
    double self_ns;
    double mpi_ns;   /* NaN if there is no MPI call */
    bool lacks_open; /* self_ns leaves out some open spans, whose self time is not known */
};

struct region_time region_time_of_list(const struct region_list *list);
/* Call job_refresh first. */
struct region_time region_time_of_job(const struct job *job);

/* The region to name as a sorted list's main cost, or NULL if none can be. */
const struct region *costliest_region(const struct region_list *list);

/* Whether some process spends more time in the region than chance or open spans explain. */
bool region_is_uneven(const struct region_figures *row);

/* Busy time by rank. */
struct spread job_balance(const struct job *job);

/* Whether the rank with most may be called the slowest, for which the others wait. */
bool balance_is_uneven(const struct spread *balance);

#endif
