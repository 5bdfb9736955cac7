/* What a job has lost, by the counters that concern a job. */
#ifndef MODEL_JOBS_PARTS_LOSSES_H
#define MODEL_JOBS_PARTS_LOSSES_H

#include "daemon/model/jobs/counters.h"
#include "daemon/model/part.h"

struct losses {
    uint64_t count[LOSS_KINDS];
    bool has_any; /* or has had */
};

extern const struct loss_kind {
    const char *name, *counted, *lack;
} loss_kinds[LOSS_KINDS];

/* LOSS_KINDS if there is none of that name. */
enum loss loss_named(const char *name);

/* The count wraps, so a negative one takes a loss back. */
void losses_add(struct losses *losses, enum loss kind, uint64_t count);

extern const struct part losses_part;

#endif
