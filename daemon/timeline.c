#include "daemon/timeline.h"

#include <stdio.h>
#include <string.h>

#include "common/clock.h"

/* Less than this is jitter between reading two clocks. */
enum { SLEEP_LEAST_MS = 1000 };

static int64_t read_suspended_ms(void)
{
    int64_t boot_ns = clock_read_ns(CLOCK_BOOTTIME); /* first, or a delay would look like sleep */
    return max_i64(boot_ns - clock_now_ns(), 0) / NS_PER_MS;
}

bool timeline_resume(struct timeline *timeline)
{
    int64_t now_ns = clock_now_ns();
    struct timeline fresh = {
        .offset_ms = (clock_read_ns(CLOCK_REALTIME) - now_ns + NS_PER_MS / 2) / NS_PER_MS,
        .suspended_ms = read_suspended_ms(),
        .latest_ms = timeline->latest_ms,
    };
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (file && fgets(fresh.boot_id, sizeof fresh.boot_id, file))
        fresh.boot_id[strcspn(fresh.boot_id, "\n")] = '\0';
    if (file)
        fclose(file);
    if (timeline->latest_ms != 0) {
        int64_t least_offset_ms = timeline->latest_ms - now_ns / NS_PER_MS;
        if (strcmp(timeline->boot_id, fresh.boot_id) == 0 && timeline->offset_ms >= least_offset_ms)
            return true;
        /* A source may have reported a little ahead of the last commit. */
        fresh.offset_ms = max_i64(fresh.offset_ms, least_offset_ms + SLEEP_LEAST_MS);
    }
    *timeline = fresh;
    return false;
}

void timeline_catch_up(struct timeline *timeline)
{
    int64_t slept_ms = read_suspended_ms() - timeline->suspended_ms;
    if (slept_ms < SLEEP_LEAST_MS)
        return;
    timeline->offset_ms += slept_ms;
    timeline->suspended_ms += slept_ms;
}
