#include "daemon/model/timeline/series.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/numbers.h"
#include "daemon/model/timeline/series_tiers.h"

/* What pollers follow stays off the shelves. */
enum { UNSHELVED_MS = 120000 };

static const struct shape shapes[] = {
    /* A little over a minute, as a source may run ahead of the bins that are served. */
    [SERIES_JOB] = {3, {1, 100, 1000}, {63000, 3603000}, 8192},
    [SERIES_PROCESS] = {2, {100, 1000}, {600000}, 1024},
    [SERIES_THREAD] = {2, {100, 1000}, {60000}, 512},
    [SERIES_COARSE] = {2, {100, 1000}, {3603000}, 8192},
};

struct bin bin_run_sum_from(const struct bin_run *run, int64_t from_ms)
{
    struct bin sum = {0};
    for (size_t i = 0; i < run->count; i++) {
        int64_t before_ms = from_ms - run->start_ms - run->bin_ms * (int64_t)i;
        struct bin before = bin_share(run->bins[i], before_ms, run->bin_ms);
        sum.busy_ns += run->bins[i].busy_ns - before.busy_ns;
        sum.alive_ns += run->bins[i].alive_ns - before.alive_ns;
    }
    return sum;
}

struct series *series_create(enum series_kind kind)
{
    return series_of_shape(&shapes[kind]);
}

void series_destroy(struct series *series)
{
    if (!series)
        return;
    for (size_t i = 0; i < series->shape->tiers; i++)
        tier_clear(&series->tiers[i]);
    shelves_free(&series->shelves);
    free(series);
}

struct bin_run series_sum_up(const struct bin_run *run, struct bin *room)
{
    int64_t first_ms = floor_to(run->start_ms, STAGE_BIN_MS), end_ms = bin_run_end_ms(run);
    size_t count = (size_t)((end_ms - 1 - first_ms) / STAGE_BIN_MS + 1);
    bin_run_pour(run, run->start_ms, end_ms, STAGE_BIN_MS, memset(room, 0, count * sizeof *room));
    return (struct bin_run){first_ms, STAGE_BIN_MS, count, room, NULL};
}

void series_pack(struct series *series)
{
    series_unstage(series);
    for (size_t i = 0; series && i < series->shape->tiers; i++)
        tier_pack(&series->tiers[i]);
}

void series_add(struct series *series, const struct bin_run *run)
{
    int64_t end_ms = bin_run_end_ms(run);
    if (run->count == 0)
        return;
    if (run->start_ms < series->start_ms || end_ms > series->end_ms)
        series_cover(series, run->start_ms, end_ms);
    if (has_fine_tier(series))
        tier_add(&series->tiers[0], run);
    if (!series_stage(series, run))
        series_add_coarse(series, run);
}

int64_t series_end_ms(const struct series *series)
{
    return series->end_ms;
}

int64_t series_span_ms(const struct series *series)
{
    return series->start_ms < series->end_ms ? series->end_ms - series->start_ms : 0;
}

int64_t series_width_ms(const struct series *series, int64_t at_ms, int64_t *until_ms)
{
    size_t i = 0;
    while (i + 1 < series->shape->tiers && at_ms < series->tiers[i].floor_ms)
        i++;
    int64_t width_ms = series->tiers[i].width_ms;
    *until_ms = i == 0 ? INT64_MAX : ceil_to(series->tiers[i - 1].floor_ms, width_ms);
    return width_ms;
}

/* The coarsest tier that fits has the least to add up, and reaches back furthest. */
static size_t tier_for(const struct series *series, int64_t bin_ms)
{
    size_t i = series->shape->tiers - 1;
    while (i > 0 && bin_ms % series->tiers[i].width_ms != 0)
        i--;
    return i;
}

int series_require(const struct series *series, int64_t start_ms, int64_t bin_ms, size_t count)
{
    if (!series || series->shelves.count == 0 || tier_for(series, bin_ms) != has_fine_tier(series))
        return 0;
    return shelves_require(&series->shelves, start_ms, start_ms + bin_ms * (int64_t)count);
}

void series_read(const struct series *series, int64_t start_ms, int64_t bin_ms, size_t count,
                 struct bin *out)
{
    if (!series) {
        memset(out, 0, count * sizeof *out);
        return;
    }
    size_t i = tier_for(series, bin_ms);
    tier_read(&series->tiers[i], start_ms, bin_ms, count, out);
    if (i == has_fine_tier(series))
        shelves_read(&series->shelves, start_ms, bin_ms, count, out);
    for (size_t k = 0; series->tiers[i].width_ms > 1 && k < series->staged; k++) {
        int64_t after_ms = series->stage_ms + (int64_t)k * STAGE_BIN_MS - start_ms;
        if (after_ms >= 0 && (size_t)(after_ms / bin_ms) < count)
            bins_accumulate(&out[after_ms / bin_ms], &series->stage[k], 1);
    }
}

const struct shelf *series_shelve(struct series *series, struct bytes *out)
{
    if (series->start_ms >= series->end_ms)
        return NULL;
    return shelves_take(&series->shelves, &series->tiers[has_fine_tier(series)],
                        series->end_ms - UNSHELVED_MS, out);
}

struct shelves *series_shelves(struct series *series)
{
    return &series->shelves;
}

void series_move_coarse(struct series **from, struct series **into)
{
    const struct series *source = *from;
    if (!source)
        return;
    if (!*into)
        *into = series_create(SERIES_JOB);
    if (source->start_ms < source->end_ms)
        series_cover(*into, source->start_ms, source->end_ms);
    for (int64_t at_ms = source->start_ms, until_ms = 0; at_ms < source->end_ms; at_ms = until_ms) {
        int64_t bin_ms = series_width_ms(source, at_ms, &until_ms);
        struct bin_run run = {.start_ms = floor_to(at_ms, bin_ms), .bin_ms = bin_ms};
        run.count = (size_t)((min_i64(until_ms, source->end_ms) - 1 - run.start_ms) / bin_ms + 1);
        struct bin *bins = alloc_resize(NULL, run.count, sizeof *bins);
        series_read(source, run.start_ms, bin_ms, run.count, bins);
        run.bins = bins;
        series_add_coarse(*into, &run);
        free(bins);
    }
    series_destroy(*from);
    *from = NULL;
}
