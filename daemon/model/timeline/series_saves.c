/* The stored and kept forms of a series. */
#include <assert.h>
#include <stdlib.h>
#include <xxhash.h>

#include "common/numbers.h"
#include "daemon/model/timeline/series.h"
#include "daemon/model/timeline/series_tiers.h"

/* A tier reaches back to an edge of the next, which takes fewer bins than this in a year. */
enum { KEPT_TIER_MAX_BINS = 1 << 20 };

enum saved {
    SAVED_NOTHING,
    SAVED_NEWS,
    SAVED_ECHO, /* of the last news */
    SAVED_COARSE,
    SAVED_ALL,
    SAVED_SHELVES,      /* before one of those two */
    SAVED_EARLIER_ECHO, /* and on: of the news before the last, and so on */
    SAVED_MOST = SAVED_EARLIER_ECHO + ECHOES - 2,
};

/* 1 ms bins would be most of what is written, for the sake of one minute after a crash. */
static size_t first_saved_tier(const struct series *series, enum saved saved)
{
    return saved != SAVED_ALL && has_fine_tier(series);
}

bool series_has_news(struct series *series)
{
    return life_tier(series)->changed_from_ms != INT64_MAX;
}

/* The usual change lies within the 100 ms tier, from which the rest then follows. */
static bool has_only_news(struct series *series)
{
    const struct tier *tier = &series->tiers[has_fine_tier(series)];
    return series->start_saved && tier->changed_from_ms >= tier->floor_ms &&
           tier->changed_from_ms == life_tier(series)->changed_from_ms;
}

/* A job with one process has the same news as that, for itself and for each region, and so has a
 * process with one thread. They are written once. */
static void save_news(struct series *series, struct echoes *echoes, struct bytes *out)
{
    size_t at = out->size;
    bytes_put(out, SAVED_NEWS);
    bytes_put_signed(out, series->end_ms);
    struct bin_run staged = staged_run(series);
    tier_save_news(&series->tiers[has_fine_tier(series)], &staged, series->end_ms, out);
    life_tier(series)->changed_from_ms = INT64_MAX;
    uint64_t hash = XXH3_64bits(out->data + at, out->size - at);
    for (size_t back = 0; back < ECHOES && back < echoes->count; back++) {
        if (echoes->hashes[(echoes->count - 1 - back) % ECHOES] == hash) {
            out->size = at;
            bytes_put(out, back ? SAVED_EARLIER_ECHO + back - 1 : SAVED_ECHO);
            return;
        }
    }
    echoes->hashes[echoes->count++ % ECHOES] = hash;
}

/* A job's series may have eight times as many bins as a process's. */
static struct series *copy_to_keep(struct series *series, const struct saving *saving)
{
    struct series *copy = series_of_shape(series->shape);
    int64_t most = (int64_t)saving->most_bins * (has_fine_tier(series) ? 8 : 1);
    struct tier *life = life_tier(copy);
    while (most && series->end_ms - series->start_ms > life->width_ms * most)
        life->width_ms *= 2;
    int64_t end_ms = ceil_to(series->end_ms, max_i64(life->width_ms, life_tier(series)->width_ms));
    for (size_t i = 0; most && i + 1 < copy->shape->tiers; i++)
        tier_forget_before(&copy->tiers[i], end_ms);
    if (saving->scope != SAVE_FINAL && has_fine_tier(copy))
        tier_forget_before(&copy->tiers[0], end_ms);
    series_merge(copy, series);
    return copy;
}

static void save_series(struct series *series, struct saving *saving)
{
    enum save_scope scope = saving->scope;
    struct bytes *out = saving->out;
    if (!series || series->start_ms > series->end_ms ||
        (scope == SAVE_CHANGES && !series_has_news(series))) {
        bytes_put(out, SAVED_NOTHING);
        return;
    }
    if (scope == SAVE_CHANGES && has_only_news(series)) {
        save_news(series, &saving->echoes, out);
        return;
    }
    series_unstage(series);
    enum saved saved = scope == SAVE_FINAL ? SAVED_ALL : SAVED_COARSE;
    if (series->shelves.count > 0) {
        assert(!saving->is_kept);
        bytes_put(out, SAVED_SHELVES);
        shelves_save(&series->shelves, out);
    }
    bytes_put(out, saved);
    bytes_put_signed(out, series->end_ms);
    bytes_put(out, (uint64_t)(series->end_ms - series->start_ms));
    for (size_t i = first_saved_tier(series, saved); i < series->shape->tiers; i++)
        tier_save(&series->tiers[i], scope, series->end_ms, out);
    series->start_saved = true;
}

void series_save(struct series *series, struct saving *saving)
{
    if (saving->is_kept && series && series->start_ms <= series->end_ms) {
        struct series *copy = copy_to_keep(series, saving);
        save_series(copy, saving);
        series_destroy(copy);
    } else {
        save_series(series, saving);
    }
}

static void restore_news(struct series *series, struct reader *in)
{
    int64_t end_ms = reader_signed(in);
    if (end_ms < series->start_ms || !timeline_holds(end_ms)) {
        reader_fail(in);
        return;
    }
    struct bin_run change = tier_compare_news(&series->tiers[has_fine_tier(series)], end_ms, in);
    series_cover(series, series->start_ms, end_ms);
    series_add_coarse(series, &change);
    free((void *)change.bins);
}

static bool could_have_saved(const struct series *series, size_t index, struct tier_extent extent)
{
    int64_t width_ms = series->shape->width_ms[index];
    while (index + 1 == series->shape->tiers && width_ms < extent.width_ms)
        width_ms *= 2;
    if (extent.width_ms != width_ms || !timeline_holds(width_ms) ||
        !timeline_holds(series->start_ms) || !timeline_holds(series->end_ms) ||
        series->start_ms > series->end_ms)
        return false;
    /* A page of bins starts up to 127 of them before the data. */
    return extent.first == ceil_to(series->end_ms, width_ms) / width_ms - (int64_t)extent.count &&
           extent.first >= series->start_ms / width_ms - 256;
}

static void restore_tiers(struct series *series, enum saved saved, struct loading *loading)
{
    struct reader *in = loading->in;
    series->end_ms = reader_signed(in);
    series->start_ms = wrapping_subtract(series->end_ms, (int64_t)reader_get(in));
    series->start_saved = true;
    for (size_t i = first_saved_tier(series, saved); i < series->shape->tiers; i++) {
        struct tier_extent extent = tier_read_extent(in);
        if (!could_have_saved(series, i, extent) ||
            (loading->is_kept && extent.count > KEPT_TIER_MAX_BINS))
            reader_fail(in);
        if (in->failed || !loading_spend(loading, extent.count))
            return;
        tier_restore(&series->tiers[i], extent, in);
        if (loading->is_kept)
            tier_pack(&series->tiers[i]);
    }
    if (loading->is_kept && !in->failed)
        series_cover(series, series->start_ms, series->end_ms);
}

void series_load(struct series **series, enum series_kind kind, struct loading *loading)
{
    struct reader *in = loading->in;
    enum saved saved = (enum saved)reader_bounded(in, loading->is_kept ? SAVED_ALL : SAVED_MOST);
    if (saved == SAVED_NOTHING)
        return;
    if (!*series)
        *series = series_create(kind);
    struct series *into = *series;
    if (saved == SAVED_SHELVES) {
        shelves_load(&into->shelves, in);
        saved = reader_get(in) == SAVED_ALL ? SAVED_ALL : SAVED_COARSE;
    }
    if (saved == SAVED_NEWS)
        loading->echoes[loading->echo_count++ % ECHOES] = *in;
    size_t back = saved >= SAVED_EARLIER_ECHO ? saved - SAVED_EARLIER_ECHO + 1 : 0;
    struct reader again = loading->echoes[(loading->echo_count - 1 - back) % ECHOES];
    if (saved == SAVED_COARSE || saved == SAVED_ALL)
        restore_tiers(into, saved, loading);
    else if (into->start_saved && back < loading->echo_count)
        restore_news(into, saved == SAVED_NEWS ? in : &again);
    else
        reader_fail(in);
    if (in->failed)
        return;
    for (size_t i = 0; i < into->shape->tiers; i++)
        into->tiers[i].changed_from_ms = INT64_MAX;
    if (first_saved_tier(into, saved) > 0) {
        tier_clear(&into->tiers[0]);
        tier_forget_before(&into->tiers[0], ceil_to(into->end_ms, into->tiers[1].width_ms));
    }
}

static void save(void *part, struct saving *saving)
{
    series_save(*(struct series **)part, saving);
}

static void load_of_job(void *part, struct loading *loading)
{
    series_load(part, SERIES_JOB, loading);
}

static void load_of_process(void *part, struct loading *loading)
{
    series_load(part, SERIES_PROCESS, loading);
}

static void merge(void *part, void *other)
{
    struct series **series = part, *more = *(struct series **)other;
    if (!more || more->start_ms > more->end_ms)
        return;
    if (!*series)
        *series = series_create(SERIES_JOB);
    series_merge(*series, more);
}

static void release(void *part)
{
    series_destroy(*(struct series **)part);
}

const struct part job_series_part = {
    .version = 1, .save = save, .load = load_of_job, .merge = merge, .free = release};
const struct part process_series_part = {
    .version = 1, .save = save, .load = load_of_process, .free = release};
