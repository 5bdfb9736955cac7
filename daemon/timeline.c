#include "daemon/timeline.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "daemon/model/findings/evidence/ending.h"
#include "daemon/model/jobs/recording/busy.h"

enum {
    JITTER_MS = 1000, /* between reading two clocks */
    AHEAD_MS = 2000,  /* of the timeline, which a source may have reported */
    /* Dates that are off by less are not worth a notice, nor the loss of the sum over all jobs. */
    SLIGHT_MS = 60000,
    /* A machine that boots into the past has mostly lost its clock, and is about to be told. */
    HOLD_MS = 3600000,
};

static int64_t read_wall_offset_ms(void)
{
    int64_t wall_ns = clock_read_ns(CLOCK_REALTIME);
    return (wall_ns - clock_now_ns() + NS_PER_MS / 2) / NS_PER_MS;
}

static int64_t read_suspended_ms(void)
{
    int64_t boot_ns = clock_read_ns(CLOCK_BOOTTIME); /* first, or a delay would look like sleep */
    return max_i64(boot_ns - clock_now_ns(), 0) / NS_PER_MS;
}

bool timeline_resume(struct timeline *timeline)
{
    int64_t now_ms = clock_now_ms(), latest_ms = timeline->latest_ms;
    char boot_id[sizeof timeline->boot_id] = "";
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (file && fgets(boot_id, sizeof boot_id, file))
        boot_id[strcspn(boot_id, "\n")] = '\0';
    if (file)
        fclose(file);
    if (latest_ms && strcmp(timeline->boot_id, boot_id) == 0 &&
        now_ms + timeline->offset_ms >= latest_ms)
        return true;
    memcpy(timeline->boot_id, boot_id, sizeof boot_id);
    timeline->suspended_ms = read_suspended_ms();
    timeline->offset_ms = read_wall_offset_ms();
    if (!latest_ms)
        return false;
    int64_t wall_ms = now_ms + timeline->offset_ms;
    int64_t resumed_ms = max_i64(wall_ms, latest_ms + AHEAD_MS);
    /* In a stretch that was skipped, it is likelier that the clock was wrong before. */
    if (resumed_ms > wall_ms && !jumps_skipped(&timeline->jumps, wall_ms))
        timeline->held_until_ms = now_ms + HOLD_MS;
    jumps_note(&timeline->jumps, latest_ms, resumed_ms);
    timeline->offset_ms = resumed_ms - now_ms;
    return false;
}

void timeline_catch_up(struct timeline *timeline)
{
    int64_t slept_ms = read_suspended_ms() - timeline->suspended_ms;
    if (slept_ms < JITTER_MS)
        return;
    timeline->offset_ms += slept_ms;
    timeline->suspended_ms += slept_ms;
}

static int64_t end_of_sum_ms(struct model *model)
{
    record_summed_bins(model);
    int64_t end_ms = 0;
    for (size_t source = 0; source < SOURCE_COUNT; source++)
        if (model->all->busy[source])
            end_ms = max_i64(end_ms, series_end_ms(model->all->busy[source]));
    return end_ms;
}

bool timeline_follow(struct timeline *timeline, struct model *model)
{
    if (model->running)
        return false;
    timeline_catch_up(timeline);
    int64_t step_ms = read_wall_offset_ms() - timeline->offset_ms;
    int64_t now_ms = clock_now_ms() + timeline->offset_ms;
    bool may_go_back = clock_now_ms() >= timeline->held_until_ms &&
                       (step_ms < -SLIGHT_MS || end_of_sum_ms(model) <= now_ms + step_ms);
    if (step_ms >= JITTER_MS || (step_ms <= -JITTER_MS && may_go_back)) {
        jumps_note(&timeline->jumps, now_ms, now_ms + step_ms);
        timeline->offset_ms += step_ms;
        now_ms += step_ms;
        model_jump(model, now_ms);
        if (model->unguarded.first_ms != VIEW_NEVER)
            model->unguarded.first_ms = min_i64(model->unguarded.first_ms, now_ms + AHEAD_MS);
    }
    model->offset_ms = timeline->offset_ms;
    if (end_of_sum_ms(model) <= now_ms + AHEAD_MS)
        return false;
    model_restart_sum(model);
    return true;
}

void timeline_check_dates(struct job *job)
{
    int64_t error_ms = job->model->offset_ms - read_wall_offset_ms();
    if (llabs(error_ms) < SLIGHT_MS)
        return;
    char notice[200];
    snprintf(notice, sizeof notice,
             "its dates are %s %s the system's clock, which was set while other jobs ran or went "
             "back in a reboot; durations are right",
             ending_duration((double)llabs(error_ms) / 1000).text,
             error_ms > 0 ? "ahead of" : "behind");
    model_set_notice(job, "clock", notice);
}
