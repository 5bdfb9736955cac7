/* One thing that is wrong with a job, and the judges that each look for one. */
#ifndef MODEL_FINDINGS_FINDING_H
#define MODEL_FINDINGS_FINDING_H

#include <math.h>
#include <stdio.h>

#include "daemon/model/findings/evidence/sites.h"
#include "daemon/model/findings/verdicts.h"

enum { FINDING_EVIDENCE = 6 };

/* A cause comes before its victims: a stall uses up the time, a kill for memory or time makes
 * others crash, and a crash makes a script fail. */
enum {
    COST_OF_STALL = 7,
    COST_OF_TIME_OUT = 6,
    COST_OF_OOM_KILL = 5,
    COST_OF_CRASH = 4,
    COST_OF_FAILURE = 3,
    COST_OF_NEAR_LIMIT = 2,
    COST_OF_LEAK = 1, /* plus less than 1 */
};

struct finding {
    unsigned kind;
    double cost; /* the share of the job's time that it takes, or more if its work is at stake */
    char summary[1024]; /* one sentence */
    const char *advice;
    struct who who; /* pid 0: no process in particular */
    struct evidence {
        const char *key; /* NULL past the last */
        double value;
    } evidence[FINDING_EVIDENCE];
    struct trail at; /* empty if it is not known */
};

/* Each returns false for a sound job. */
typedef bool judge(const struct verdicts *verdicts, struct finding *finding);

judge judge_oom_kill, judge_near_limit, judge_leak;                      /* memory.c */
judge judge_time_limit, judge_crash, judge_failure;                      /* deaths.c */
judge judge_stall;                                                       /* stall.c */
judge judge_waiting, judge_kernel_time, judge_starving, judge_imbalance; /* slowness.c */
judge judge_thread_imbalance, judge_serial;                              /* teams.c */
judge judge_slow_events;                                                 /* slow_events.c */
judge judge_oversized;                                                   /* oversized.c */
judge judge_gpu_idle, judge_gpu_leak;                                    /* gpu.c */

/* Whether its GPUs may have been at work for much of the time, which explains a sleeping CPU. */
bool finding_is_on_gpu(const struct verdicts *verdicts);

/* Adds to the summary. */
__attribute__((format(printf, 2, 3))) void finding_say(struct finding *finding, const char *format,
                                                       ...);

/* Sets `at`, and adds `lead` and that place to the summary. */
void finding_point(struct finding *finding, const struct job *job, const struct site *site,
                   const char *lead);

/* "solver", or "solver (rank 3)". */
struct process_name {
    char text[240];
};
struct process_name finding_name(const struct process *process);

/* For a number of struct calltree_weight; NULL if the job no longer lists it. */
const struct process *finding_owner(const struct job *job, uint32_t number);

static inline double finding_measured(int64_t value)
{
    return value < 0 ? NAN : (double)value;
}

#endif
