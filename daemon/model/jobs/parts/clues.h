/* What happened around a job that may explain its end. Each time is 0 if it did not happen. */
#ifndef MODEL_JOBS_PARTS_CLUES_H
#define MODEL_JOBS_PARTS_CLUES_H

#include "daemon/model/part.h"

/* What the reader of a kept report finds of a job that was running when that was saved. */
enum absence {
    ABSENCE_NONE,
    ABSENCE_BRIEF,   /* several saves are overdue */
    ABSENCE_LONG,    /* by more than a busy node or a file system's cache explains */
    ABSENCE_CERTAIN, /* it ran on the reader's machine, and does so no more */
};

struct clues {
    int64_t terminated_ms;      /* its observer got SIGTERM */
    int64_t orphaned_ms;        /* the parent of its observer ended */
    int64_t restarted_ms;       /* the machine booted, with the job still recorded as running */
    int64_t oom_ms;             /* the latest OOM kill was heard of */
    int64_t used_before_oom_kb; /* as cgroup.used_kb; it means nothing without oom_ms */
    enum absence absence;       /* not saved, and stays with its node */
};

extern const struct part clues_part;

#endif
