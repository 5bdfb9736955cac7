/* Stretches that the timeline skipped, on the word of the wall clock alone: a step of that clock,
 * or the time between two boots. They may never have passed, so they do not make history older. */
#ifndef MODEL_TIMELINE_JUMPS_H
#define MODEL_TIMELINE_JUMPS_H

#include "daemon/model/part.h"

enum { JUMPS_MAX = 16 };

/* It starts zeroed. */
struct jumps {
    struct jump_of_time {
        int64_t from_ms, to_ms;
    } list[JUMPS_MAX]; /* newest first; unused ones are empty */
};

extern const struct field jumps_fields[];

/* The timeline moves. Forward, the jump takes the place of the shortest; back, it undoes others. */
void jumps_note(struct jumps *jumps, int64_t from_ms, int64_t to_ms);

/* Whether a time lies in a stretch that was skipped. */
bool jumps_skipped(const struct jumps *jumps, int64_t time_ms);

/* The time since which `span_ms` has surely passed. */
int64_t jumps_count_back(const struct jumps *jumps, int64_t now_ms, int64_t span_ms);

#endif
