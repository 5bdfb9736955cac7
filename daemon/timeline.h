/* Ties the timeline to Unix time. The wall clock is read once in a boot, so its steps change
 * nothing: they cannot fold bins over each other, or age the history into removal. */
#ifndef DAEMON_TIMELINE_H
#define DAEMON_TIMELINE_H

#include <uv.h>

#include "daemon/model/jobs/model.h"

/* How the timeline stood when it was last stored; all zero in a new history. */
struct timeline {
    char boot_id[40];
    int64_t offset_ms;    /* the timeline minus CLOCK_MONOTONIC */
    int64_t suspended_ms; /* how much of that is time that the machine slept */
    int64_t latest_ms;    /* nothing stored is later */
};

/* Carries a stored timeline on. Returns whether the machine is still in the same boot. */
bool timeline_resume(struct timeline *timeline);

/* Adds the time that the machine has slept. Only while no job runs: their bins would tear. */
void timeline_catch_up(struct timeline *timeline);

/* The model reads no clock. This is how those who call it do. */
static inline int64_t timeline_now_ms(const struct model *model)
{
    return model_timeline_ms(model, (int64_t)uv_hrtime());
}

#endif
