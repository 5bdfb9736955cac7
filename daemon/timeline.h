/* Ties the timeline to Unix time. The wall clock is read once in a boot, so its steps change
 * nothing: they cannot fold bins over each other, or age the history into removal. */
#ifndef DAEMON_TIMELINE_H
#define DAEMON_TIMELINE_H

#include "daemon/store/options.h"

struct clocks {
    char boot_id[sizeof((struct timeline *)0)->boot_id];
    int64_t monotonic_ms;
    int64_t wall_offset_ms; /* Unix time minus CLOCK_MONOTONIC */
    int64_t suspended_ms;   /* CLOCK_BOOTTIME minus CLOCK_MONOTONIC */
};

void clocks_read(struct clocks *clocks);
int64_t clocks_suspended_ms(void);

/* Carries a stored timeline on. Returns whether the machine is still in the same boot. */
bool timeline_resume(struct timeline *timeline, const struct clocks *clocks);

/* Adds the time that the machine has slept. Only while no job runs: their bins would tear. */
void timeline_catch_up(struct timeline *timeline, int64_t suspended_ms);

#endif
