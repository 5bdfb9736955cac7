/* What a job's observers say of how it is measured, by topic. */
#ifndef MODEL_JOBS_DIAGNOSTICS_H
#define MODEL_JOBS_DIAGNOSTICS_H

#include "daemon/model/timeline/series.h"

struct notices {
    struct notice {
        char *topic, *message;
    } * list;
    size_t count;
    bool changed; /* since the last save */
};

/* Copies both. False if there is no room for another topic. */
bool notices_set(struct notices *notices, const char *topic, const char *message);

/* NULL if there is none. */
const char *notices_get(const struct notices *notices, const char *topic);
void notices_free(struct notices *notices);

void notices_save(struct notices *notices, enum save_scope scope, struct bytes *out);
void notices_restore(struct notices *notices, struct reader *in);

#endif
