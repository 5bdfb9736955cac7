#include "daemon/timeline.h"

#include <stdio.h>
#include <string.h>

#include "common/clock.h"

/* Less than this is jitter between reading two clocks. */
enum { SLEEP_LEAST_MS = 1000 };

int64_t clocks_suspended_ms(void)
{
    int64_t boot_ns =
        clock_read_ns(CLOCK_BOOTTIME); /* first, so that a delay cannot look like sleep */
    return max_i64(boot_ns - clock_read_ns(CLOCK_MONOTONIC), 0) / NS_PER_MS;
}

void clocks_read(struct clocks *clocks)
{
    int64_t monotonic_ns = clock_read_ns(CLOCK_MONOTONIC);
    *clocks = (struct clocks){
        .monotonic_ms = monotonic_ns / NS_PER_MS,
        .wall_offset_ms =
            (clock_read_ns(CLOCK_REALTIME) - monotonic_ns + NS_PER_MS / 2) / NS_PER_MS,
        .suspended_ms = clocks_suspended_ms(),
    };
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (file && fgets(clocks->boot_id, sizeof clocks->boot_id, file))
        clocks->boot_id[strcspn(clocks->boot_id, "\n")] = '\0';
    if (file)
        fclose(file);
}

bool timeline_resume(struct timeline *timeline, const struct clocks *clocks)
{
    bool is_new = timeline->latest_ms == 0;
    if (!is_new && strcmp(timeline->boot_id, clocks->boot_id) == 0 &&
        clocks->monotonic_ms + timeline->offset_ms >= timeline->latest_ms)
        return true;
    /* A source may have reported a little ahead of the last commit. */
    int64_t least_ms =
        is_new ? INT64_MIN : timeline->latest_ms + SLEEP_LEAST_MS - clocks->monotonic_ms;
    memcpy(timeline->boot_id, clocks->boot_id, sizeof timeline->boot_id);
    timeline->offset_ms = max_i64(clocks->wall_offset_ms, least_ms);
    timeline->suspended_ms = clocks->suspended_ms;
    return false;
}

void timeline_catch_up(struct timeline *timeline, int64_t suspended_ms)
{
    if (suspended_ms - timeline->suspended_ms < SLEEP_LEAST_MS)
        return;
    timeline->offset_ms += suspended_ms - timeline->suspended_ms;
    timeline->suspended_ms = suspended_ms;
}
