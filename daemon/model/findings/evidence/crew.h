/* The threads of one process, and which of them do the same kind of work. That is told by their
 * regions if several have any, and else by their sampled stacks. */
#ifndef MODEL_FINDINGS_EVIDENCE_CREW_H
#define MODEL_FINDINGS_EVIDENCE_CREW_H

#include "daemon/model/jobs/job.h"

struct worker {
    uint32_t tid;
    uint64_t name_hash; /* without its digits, so "worker-3" has that of "worker-12" */
    double busy_ns;
    double start_ns, end_ns; /* it lived for at least this long */
    bool is_alike;           /* set by crew_compare */
};

struct crew {
    const struct process *process;
    const struct stream *stream; /* whose threads they are; NULL: they are the process's tasks */
    struct worker *list;         /* to be freed */
    size_t count;
    double most_cpu_wait_ns; /* that they can have had together */
};

struct crew crew_of(const struct process *process);

/* Marks those that do what the one at `place` does, and returns a name for that, to be freed. NULL
 * if it cannot be told. It is slow, and may refresh the process. */
char *crew_compare(struct crew *crew, size_t place);

#endif
