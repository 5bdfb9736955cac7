/* The threads of one process that do the same kind of work, and how evenly they share it. */
#ifndef MODEL_FINDINGS_EVIDENCE_PEERS_H
#define MODEL_FINDINGS_EVIDENCE_PEERS_H

#include "daemon/model/jobs/job.h"

struct peers {
    const struct process *process; /* NULL: there are none, or their work is even enough */
    size_t count;
    uint32_t busiest_tid;
    double most_ns, lost_ns; /* the busiest's busy time, and the others' shortfall from it */
    char *work;              /* the region or function where the busiest spends most */
};

/* Those that lose most. Call job_refresh first, and free `work`. */
struct peers job_uneven_peers(const struct job *job, int64_t now_ms);

#endif
