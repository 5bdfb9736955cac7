/* Which processes of a large job a kept report lists: all that the terminal or a finding names. */
#ifndef MODEL_FORMAT_NOTABLE_H
#define MODEL_FORMAT_NOTABLE_H

#include "daemon/model/jobs/process.h"

struct notable_limits {
    size_t whole;   /* so few are all listed */
    size_t telling; /* of those with events, phases or open regions */
    size_t ranked;  /* of each of the busiest, largest, latest, failed and fastest growing */
};

/* Moves them to the front, in their order, and returns how many. Each process has its figures. */
size_t notable_first(struct process **processes, size_t count, struct notable_limits limits);

#endif
