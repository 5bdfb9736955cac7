/* Ties the timeline to Unix time. It runs with the monotonic clock, and takes up the wall clock's
 * steps only between jobs, so they cannot change a duration or fold bins over each other. */
#ifndef DAEMON_TIMELINE_H
#define DAEMON_TIMELINE_H

#include <uv.h>

#include "daemon/model/jobs/model.h"
#include "daemon/model/timeline/jumps.h"

/* How the timeline stood when it was last stored; all zero in a new history. */
struct timeline {
    char boot_id[40];
    int64_t offset_ms;    /* the timeline minus CLOCK_MONOTONIC */
    int64_t suspended_ms; /* how much of that is time that the machine slept */
    int64_t latest_ms;    /* when it was stored */
    struct jumps jumps;
    int64_t held_until_ms; /* not stored; it does not go back before the monotonic clock is here */
};

/* Carries a stored timeline on. Returns whether the machine is still in the same boot. */
bool timeline_resume(struct timeline *timeline);

/* Adds the time that the machine has slept. Only while no job runs: their bins would tear. */
void timeline_catch_up(struct timeline *timeline);

/* Sets the timeline by the wall clock for a job that is about to start, unless another runs.
 * Returns whether the sum over all jobs had to start afresh, since it lay in the future. */
bool timeline_follow(struct timeline *timeline, struct model *model);

/* Has a new job's report say so, if its dates are not those of the wall clock. */
void timeline_check_dates(struct job *job);

/* The model reads no clock. This is how those who call it do. */
static inline int64_t timeline_now_ms(const struct model *model)
{
    return model_timeline_ms(model, (int64_t)uv_hrtime());
}

#endif
