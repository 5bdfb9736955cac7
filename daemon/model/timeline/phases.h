/* A process's phases, summed by name in order of first use. */
#ifndef MODEL_TIMELINE_PHASES_H
#define MODEL_TIMELINE_PHASES_H

#include "common/numbers.h"
#include "daemon/model/part.h"
#include "proto/frames/frame.h"

enum { PHASES_MAX = 256 }; /* the last takes every further name */

#define OVERFLOW_NAME "(overflow)"

/* Where a process stood at one instant. */
struct reading {
    int64_t time_ns;                          /* of the timeline */
    int64_t cpu_ns, memory_kb[MEMORY_FIELDS]; /* or UNMEASURED */
};

struct phase {
    char *name;
    uint64_t count;                                    /* times entered */
    int64_t wall_ns, cpu_ns, memory_kb[MEMORY_FIELDS]; /* summed differences */
    bool cpu_measured, memory_measured[MEMORY_FIELDS]; /* at both ends, every time */
};

struct phases {
    struct phase *list;
    size_t count;
    bool open;
    size_t current;
    struct reading start; /* of the open one */
    char *overflow_name;  /* its own name, if it is summed with others; else NULL */
    bool changed;
};

void phases_end(struct phases *phases, const struct reading *at);

/* The previous phase must have ended. Returns false if the name was past the limit. */
bool phases_begin(struct phases *phases, const char *name, const struct reading *at);

const char *phases_open_name(const struct phases *phases);

/* A phase as it would stand if the open one ended at `now`. The name stays the list's. */
struct phase phases_get(const struct phases *phases, size_t index, const struct reading *now);

extern const struct part phases_part, reading_part;

#endif
