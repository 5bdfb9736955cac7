#include "daemon/model/timeline/series_tiers.h"

#include <string.h>

#include "common/alloc.h"
#include "common/numbers.h"

struct series *series_of_shape(const struct shape *shape)
{
    struct series *series = alloc_zeroed(1, sizeof *series);
    series->shape = shape;
    series->start_ms = INT64_MAX;
    series->end_ms = INT64_MIN;
    for (size_t i = 0; i < series->shape->tiers; i++)
        tier_init(&series->tiers[i], series->shape->width_ms[i]);
    return series;
}

void series_add_coarse(struct series *series, const struct bin_run *run)
{
    for (size_t i = has_fine_tier(series); i < series->shape->tiers; i++)
        tier_add(&series->tiers[i], run);
}

void series_unstage(struct series *series)
{
    if (!series || series->staged == 0)
        return;
    struct bin_run run = staged_run(series);
    for (size_t i = has_fine_tier(series); i < series->shape->tiers; i++) {
        struct tier *tier = &series->tiers[i];
        int64_t changed_from_ms = tier->changed_from_ms; /* it has expected these */
        tier_add(tier, &run);
        tier_pack(tier);
        tier->changed_from_ms = changed_from_ms;
    }
    memset(series->stage, 0, series->staged * sizeof *series->stage);
    series->staged = 0;
}

bool series_stage(struct series *series, const struct bin_run *run)
{
    const int64_t room_ms = STAGE_BINS * STAGE_BIN_MS;
    int64_t first_ms = floor_to(run->start_ms, STAGE_BIN_MS), end_ms = bin_run_end_ms(run);
    if (end_ms > first_ms + room_ms || (series->staged > 0 && first_ms < series->stage_ms))
        return false;
    if (end_ms > series->stage_ms + room_ms)
        series_unstage(series);
    if (series->staged == 0)
        series->stage_ms = first_ms;
    const struct bin_run *source = run->sums ? run->sums : run;
    bin_run_pour(source, source->start_ms, bin_run_end_ms(source), STAGE_BIN_MS,
                 &series->stage[(first_ms - series->stage_ms) / STAGE_BIN_MS]);
    series->staged = (size_t)max_i64((int64_t)series->staged,
                                     (end_ms - 1 - series->stage_ms) / STAGE_BIN_MS + 1);
    for (size_t i = has_fine_tier(series); i < series->shape->tiers; i++)
        tier_expect(&series->tiers[i], run);
    return true;
}

void series_cover(struct series *series, int64_t start_ms, int64_t end_ms)
{
    const struct shape *shape = series->shape;
    series->start_saved &= start_ms >= series->start_ms;
    series->start_ms = min_i64(series->start_ms, start_ms);
    series->end_ms = max_i64(series->end_ms, end_ms);

    struct tier *life = life_tier(series);
    int64_t width_ms = life->width_ms;
    while (series->end_ms - series->start_ms > width_ms * shape->life_bins)
        width_ms *= 2;
    if (width_ms != life->width_ms) {
        series_unstage(series); /* a widened tier counts as changed only what it holds */
        tier_widen(life, width_ms);
    }

    /* A tier starts on an edge of the next, so that a reader passes from one to the other. */
    for (size_t i = 0; i + 1 < shape->tiers; i++)
        tier_forget_before(&series->tiers[i], floor_to(series->end_ms - shape->keep_ms[i],
                                                       series->tiers[i + 1].width_ms));
}

void series_merge(struct series *series, struct series *other)
{
    series_unstage(series);
    series_unstage(other);
    if (life_tier(other)->width_ms > life_tier(series)->width_ms)
        tier_widen(life_tier(series), life_tier(other)->width_ms);
    series_cover(series, other->start_ms, other->end_ms);
    for (size_t i = 0; i < series->shape->tiers; i++) {
        if (i + 1 < series->shape->tiers)
            tier_forget_before(&series->tiers[i], other->tiers[i].floor_ms);
        tier_merge(&series->tiers[i], &other->tiers[i]);
    }
    shelves_merge(&series->shelves, &series->tiers[has_fine_tier(series)], &other->shelves);
}
