#include "daemon/model/timeline/series.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "common/alloc.h"
#include "common/numbers.h"

enum { MAX_TIERS = 3, STAGE_BIN_MS = SERIES_COARSE_BIN_MS, STAGE_BINS = 40 };

/* What pollers follow stays off the shelves. */
enum { UNSHELVED_MS = 120000 };

/* A tier reaches back to an edge of the next, which takes fewer bins than this in a year. */
enum { KEPT_TIER_MAX_BINS = 1 << 20 };

/* The last tier covers the whole life, in at most `life_bins`. */
static const struct shape {
    size_t tiers;
    int64_t width_ms[MAX_TIERS], keep_ms[MAX_TIERS - 1], life_bins;
} shapes[] = {
    /* A little over a minute, as a source may run ahead of the bins that are served. */
    [SERIES_JOB] = {3, {1, 100, 1000}, {63000, 3603000}, 8192},
    [SERIES_PROCESS] = {2, {100, 1000}, {600000}, 1024},
    [SERIES_THREAD] = {2, {100, 1000}, {60000}, 512},
    [SERIES_COARSE] = {2, {100, 1000}, {3603000}, 8192},
};

struct series {
    const struct shape *shape;
    int64_t start_ms, end_ms; /* of all data; start_ms is the larger while there is none */
    bool start_saved;
    struct tier tiers[MAX_TIERS]; /* finest first */
    struct shelves shelves;       /* of the 100 ms tier */
    /* The newest seconds, not yet in the tiers of 100 ms and wider. So those can stay packed, and
     * their pages, which with many processes are never in the cache, are seldom visited. */
    int64_t stage_ms;
    size_t staged;
    struct bin stage[STAGE_BINS];
};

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
    struct series *series = alloc_zeroed(1, sizeof *series);
    series->shape = &shapes[kind];
    series->start_ms = INT64_MAX;
    series->end_ms = INT64_MIN;
    for (size_t i = 0; i < series->shape->tiers; i++)
        tier_init(&series->tiers[i], series->shape->width_ms[i]);
    return series;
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

static bool has_fine_tier(const struct series *series)
{
    return series->shape->width_ms[0] == 1;
}

static void add_coarse(struct series *series, const struct bin_run *run)
{
    for (size_t i = has_fine_tier(series); i < series->shape->tiers; i++)
        tier_add(&series->tiers[i], run);
}

static struct bin_run staged_run(const struct series *series)
{
    return (struct bin_run){series->stage_ms, STAGE_BIN_MS, series->staged, series->stage, NULL};
}

static void unstage(struct series *series)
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

/* Takes a run, unless it is too long or starts before what is staged. */
static bool stage(struct series *series, const struct bin_run *run)
{
    const int64_t room_ms = STAGE_BINS * STAGE_BIN_MS;
    int64_t first_ms = floor_to(run->start_ms, STAGE_BIN_MS), end_ms = bin_run_end_ms(run);
    if (end_ms > first_ms + room_ms || (series->staged > 0 && first_ms < series->stage_ms))
        return false;
    if (end_ms > series->stage_ms + room_ms)
        unstage(series);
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

struct bin_run series_sum_up(const struct bin_run *run, struct bin *room)
{
    int64_t first_ms = floor_to(run->start_ms, STAGE_BIN_MS), end_ms = bin_run_end_ms(run);
    size_t count = (size_t)((end_ms - 1 - first_ms) / STAGE_BIN_MS + 1);
    bin_run_pour(run, run->start_ms, end_ms, STAGE_BIN_MS, memset(room, 0, count * sizeof *room));
    return (struct bin_run){first_ms, STAGE_BIN_MS, count, room, NULL};
}

void series_pack(struct series *series)
{
    unstage(series);
    for (size_t i = 0; series && i < series->shape->tiers; i++)
        tier_pack(&series->tiers[i]);
}

static void cover(struct series *series, int64_t start_ms, int64_t end_ms)
{
    const struct shape *shape = series->shape;
    series->start_saved &= start_ms >= series->start_ms;
    series->start_ms = min_i64(series->start_ms, start_ms);
    series->end_ms = max_i64(series->end_ms, end_ms);

    struct tier *life = &series->tiers[shape->tiers - 1];
    int64_t width_ms = life->width_ms;
    while (series->end_ms - series->start_ms > width_ms * shape->life_bins)
        width_ms *= 2;
    if (width_ms != life->width_ms) {
        unstage(series); /* a widened tier counts as changed only what it holds */
        tier_widen(life, width_ms);
    }

    /* A tier starts on an edge of the next, so that a reader passes from one to the other. */
    for (size_t i = 0; i + 1 < shape->tiers; i++)
        tier_forget_before(&series->tiers[i], floor_to(series->end_ms - shape->keep_ms[i],
                                                       series->tiers[i + 1].width_ms));
}

void series_add(struct series *series, const struct bin_run *run)
{
    int64_t end_ms = bin_run_end_ms(run);
    if (run->count == 0)
        return;
    if (run->start_ms < series->start_ms || end_ms > series->end_ms)
        cover(series, run->start_ms, end_ms);
    if (has_fine_tier(series))
        tier_add(&series->tiers[0], run);
    if (!stage(series, run))
        add_coarse(series, run);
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
        cover(*into, source->start_ms, source->end_ms);
    for (int64_t at_ms = source->start_ms, until_ms = 0; at_ms < source->end_ms; at_ms = until_ms) {
        int64_t bin_ms = series_width_ms(source, at_ms, &until_ms);
        struct bin_run run = {.start_ms = floor_to(at_ms, bin_ms), .bin_ms = bin_ms};
        run.count = (size_t)((min_i64(until_ms, source->end_ms) - 1 - run.start_ms) / bin_ms + 1);
        struct bin *bins = alloc_resize(NULL, run.count, sizeof *bins);
        series_read(source, run.start_ms, bin_ms, run.count, bins);
        run.bins = bins;
        add_coarse(*into, &run);
        free(bins);
    }
    series_destroy(*from);
    *from = NULL;
}

/* 1 ms bins would be most of what is written, for the sake of one minute after a crash. */
static size_t first_saved_tier(const struct series *series, enum saved saved)
{
    return saved != SAVED_ALL && has_fine_tier(series);
}

static struct tier *life_tier(struct series *series)
{
    return &series->tiers[series->shape->tiers - 1];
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

/* Fine bins remain only for the time in which both have them. */
static void add_series(struct series *series, struct series *other)
{
    unstage(series);
    unstage(other);
    if (life_tier(other)->width_ms > life_tier(series)->width_ms)
        tier_widen(life_tier(series), life_tier(other)->width_ms);
    cover(series, other->start_ms, other->end_ms);
    for (size_t i = 0; i < series->shape->tiers; i++) {
        if (i + 1 < series->shape->tiers)
            tier_forget_before(&series->tiers[i], other->tiers[i].floor_ms);
        tier_merge(&series->tiers[i], &other->tiers[i]);
    }
    shelves_merge(&series->shelves, &series->tiers[has_fine_tier(series)], &other->shelves);
}

/* A job's series may have eight times as many bins as a process's. */
static struct series *copy_to_keep(struct series *series, const struct saving *saving)
{
    struct series *copy = series_create((enum series_kind)(series->shape - shapes));
    int64_t most = (int64_t)saving->most_bins * (has_fine_tier(series) ? 8 : 1);
    struct tier *life = life_tier(copy);
    while (most && series->end_ms - series->start_ms > life->width_ms * most)
        life->width_ms *= 2;
    int64_t end_ms = ceil_to(series->end_ms, max_i64(life->width_ms, life_tier(series)->width_ms));
    for (size_t i = 0; most && i + 1 < copy->shape->tiers; i++)
        tier_forget_before(&copy->tiers[i], end_ms);
    if (saving->scope != SAVE_FINAL && has_fine_tier(copy))
        tier_forget_before(&copy->tiers[0], end_ms);
    add_series(copy, series);
    return copy;
}

static void save_series(struct series *series, struct saving *saving)
{
    enum save_scope scope = saving->scope;
    struct bytes *out = saving->out;
    if (!series || series->start_ms > series->end_ms ||
        (scope == SAVE_CHANGES && life_tier(series)->changed_from_ms == INT64_MAX)) {
        bytes_put(out, SAVED_NOTHING);
        return;
    }
    if (scope == SAVE_CHANGES && has_only_news(series)) {
        save_news(series, &saving->echoes, out);
        return;
    }
    unstage(series);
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
    cover(series, series->start_ms, end_ms);
    add_coarse(series, &change);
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
        cover(series, series->start_ms, series->end_ms);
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
    add_series(*series, more);
}

static void release(void *part)
{
    series_destroy(*(struct series **)part);
}

const struct part job_series_part = {
    .version = 1, .save = save, .load = load_of_job, .merge = merge, .free = release};
const struct part process_series_part = {
    .version = 1, .save = save, .load = load_of_process, .free = release};
