/* What a job's observers say of how it is measured, by topic. */
#ifndef MODEL_JOBS_PARTS_DIAGNOSTICS_H
#define MODEL_JOBS_PARTS_DIAGNOSTICS_H

#include "daemon/model/part.h"

struct diagnostics {
    struct diagnostic {
        char *topic, *message;
    } * list;
    size_t count;
    bool changed; /* since the last save */
};

/* Copies both. False if there is no room for another topic. */
bool diagnostics_set(struct diagnostics *diagnostics, const char *topic, const char *message);

/* NULL if there is none. */
const char *diagnostics_get(const struct diagnostics *diagnostics, const char *topic);

extern const struct part diagnostics_part;

#endif
