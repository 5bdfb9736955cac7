/* Why a job ended, where its exit status does not say. A batch system kills the witnesses along
 * with the job, so the cause is inferred, and is only ever called likely. */
#ifndef MODEL_FINDINGS_EVIDENCE_ENDING_H
#define MODEL_FINDINGS_EVIDENCE_ENDING_H

#include "daemon/model/jobs/job.h"

enum cause {
    CAUSE_NONE, /* it runs, it ended by itself, or there is no clue */
    CAUSE_MEMORY,
    CAUSE_TIME_LIMIT,
    CAUSE_REBOOT,
    CAUSE_CANCELLED,
    CAUSE_BATCH_SYSTEM, /* cancelled, or at a time limit that is not known */
    CAUSE_KILLED,       /* along with its observer, by whatever */
    CAUSES,
};

extern const char *const cause_names[CAUSES];

/* Slurm looks at time limits every 30 s. */
enum { ENDING_LIMIT_LATE_MS = 60000 };

struct ending {
    enum cause cause;
    double left_s;     /* of its time limit, when it was last seen; NaN if that is not known */
    char summary[512]; /* one sentence; empty without a cause */
};

struct ending ending_judge(const struct job *job, int64_t now_ms);

/* "90 s", "12 min", "3.5 h", for a sentence. */
struct duration {
    char text[32];
};
struct duration ending_duration(double seconds);

#endif
