/* The newest marks and finished phases of a job, for its timeline. */
#ifndef MODEL_TIMELINE_ANNOTATIONS_H
#define MODEL_TIMELINE_ANNOTATIONS_H

#include "daemon/model/part.h"

enum { ANNOTATIONS_MAX = 4096 };

struct annotation {
    char *name;
    int64_t start_ms, end_ms; /* equal for a mark; UNMEASURED if a kept report has no end */
    uint32_t pid;
    bool is_phase;
};

struct annotations {
    struct annotation *ring;
    uint64_t total; /* ever added; those past ANNOTATIONS_MAX pushed out the oldest */
    uint64_t saved;
};

static inline size_t annotations_count(const struct annotations *annotations)
{
    return annotations->total < ANNOTATIONS_MAX ? annotations->total : ANNOTATIONS_MAX;
}

/* In order of arrival. */
const struct annotation *annotations_get(const struct annotations *annotations, size_t index);

/* Takes the annotation's name. */
void annotations_add(struct annotations *annotations, struct annotation annotation);

extern const struct part annotations_part;

#endif
