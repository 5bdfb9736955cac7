/* What is wrong with a job. To add a kind: a function and a row in findings.c. */
#ifndef MODEL_FINDINGS_FINDINGS_H
#define MODEL_FINDINGS_FINDINGS_H

#include "daemon/model/findings/verdicts.h"

enum { FINDINGS_MAX = 16, FINDING_EVIDENCE = 6 };

struct finding {
    const char *kind;
    /* The share of the job's time or memory that it takes; above 1 if the job's work is lost. */
    double cost;
    char summary[512]; /* one sentence */
    const char *advice;
    struct who who; /* pid 0: no process in particular */
    struct evidence {
        const char *key; /* NULL past the last */
        double value;
    } evidence[FINDING_EVIDENCE];
};

/* The costliest comes first, and a sound job has none. Returns how many. */
size_t findings_list(const struct verdicts *verdicts, struct finding out[FINDINGS_MAX]);

#endif
