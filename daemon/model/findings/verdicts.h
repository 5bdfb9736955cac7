/* Conclusions about a job, for the terminal and the page to show, whether or not anything is wrong.
 */
#ifndef MODEL_FINDINGS_VERDICTS_H
#define MODEL_FINDINGS_VERDICTS_H

#include "daemon/model/findings/evidence/captures.h"
#include "daemon/model/findings/evidence/ending.h"
#include "daemon/model/findings/evidence/growth.h"
#include "daemon/model/findings/evidence/peers.h"
#include "daemon/model/findings/evidence/shares.h"

/* The steepest rise of rss among a job's processes. NaN where there are too few events. */
struct leak {
    double kb_per_event, standard_error;
    double kb_per_s; /* of all running processes whose rise is beyond doubt; 0 if none */
};

/* Leaves out the events that it would have to ask the store for. */
void job_leak(struct job *job, struct leak *out);

/* Seconds until the memory limit is reached at the present rate; NaN if that is not in sight. */
double job_seconds_to_limit(const struct job *job, const struct leak *leak);

enum kill_cause {
    KILL_NONE,
    KILL_MEMORY,  /* the OOM killer struck in the job's cgroup */
    KILL_OUTSIDE, /* the job got SIGKILL, and it did not */
    KILL_UNKNOWN, /* the job got SIGKILL, and no count of such kills is at hand */
};

struct verdicts {
    const struct job *job;
    struct overview overview;
    enum kill_cause kill;
    struct ending ending;
    struct stall stall;
    const struct process *culprit;       /* as job_culprit */
    const struct process *first_failure; /* the likeliest cause of the others; or NULL */
    const struct process *cut_short;     /* gone inside a region, for no known cause; or NULL */
    int64_t unlisted_cpu_ns; /* of no listed process; UNMEASURED unless that is worth saying */
    /* The process whose memory grows worst by event, or NULL if none has enough events. */
    const struct process *grower;
    struct growth by_event;     /* its growth, without `jump` */
    struct growth by_time;      /* of the largest node */
    struct growth of_gpu;       /* likewise, of GPU memory */
    struct region_list regions; /* only if it has OpenMP constructs */
    struct peers peers;
};

/* Call job_refresh first. The result needs verdicts_free. Returns 0; or -EAGAIN as events.h does,
 * and then it has left those events out. */
int verdicts_make(struct verdicts *verdicts, struct job *job, uint64_t fit_from, int64_t now_ms);
void verdicts_free(struct verdicts *verdicts);

/* Likewise, the overview alone and without its regions. A job from a kept report has its own. */
int verdicts_overview(struct job *job, int64_t now_ms, struct overview *out);

#endif
