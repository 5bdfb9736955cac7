#include "daemon/model/events/digest.h"

#include "daemon/model/events/lanes.h"

/* Sums are kept four abreast with or without AVX2, so that they round alike. */
enum { LANES = 4 };
typedef double lanes __attribute__((vector_size(LANES * sizeof(double))));

/* Times only ever rise, so they have neither peak nor leak. */
static uint64_t level_fields(uint64_t present)
{
    return present & ~(BIT(EVENT_VMEM_KB) - 1);
}

bool event_is_larger(const struct event *event, const struct event *than)
{
    return event_has(event, EVENT_RSS_KB) &&
           (!event_has(than, EVENT_RSS_KB) ||
            event->value[EVENT_RSS_KB] > than->value[EVENT_RSS_KB]);
}

/* Jumps must come in order of event, so that the earlier of two equal ones stays ahead. */
static void rank_jump(struct digest *digest, struct jump jump)
{
    unsigned place = digest->jump_count;
    for (; place > 0 && digest->jumps[place - 1].rss_kb < jump.rss_kb; place--)
        if (place < DIGEST_JUMPS)
            digest->jumps[place] = digest->jumps[place - 1];
    if (place < DIGEST_JUMPS)
        digest->jumps[place] = jump;
    if (digest->jump_count < DIGEST_JUMPS)
        digest->jump_count++;
}

/* What a rise must exceed to be among the jumps. */
static int64_t jump_bar_kb(const struct digest *digest)
{
    return digest->jump_count == DIGEST_JUMPS ? digest->jumps[DIGEST_JUMPS - 1].rss_kb : 0;
}

static void note_rise(struct digest *digest, const struct event *from, const struct event *to)
{
    if (!event_has(from, EVENT_RSS_KB) || !event_has(to, EVENT_RSS_KB))
        return;
    int64_t rise_kb = wrapping_subtract(to->value[EVENT_RSS_KB], from->value[EVENT_RSS_KB]);
    if (rise_kb > jump_bar_kb(digest))
        rank_jump(digest, (struct jump){from->number, to->number, rise_kb});
}

/* `later` counts x from the event numbered `origin`. */
static void merge_field(struct digest *digest, unsigned field, int64_t peak,
                        const struct trend *later, uint64_t origin)
{
    if (!(digest->present & BIT(field))) {
        digest->peak[field] = INT64_MIN;
        digest->trend[field] = (struct trend){0};
    }
    digest->peak[field] = max_i64(digest->peak[field], peak);
    trend_merge(&digest->trend[field], later, (double)(origin - digest->first.number));
}

/* A cast, but in steps that AVX2 has for all lanes: each half of the number becomes the fraction of
 * a power of two, which is then taken away. */
static inline double to_double(uint64_t value)
{
    union {
        double real;
        uint64_t bits;
    } high = {0x1p84}, low = {0x1p52};
    high.bits |= value >> 32U;
    low.bits |= value & UINT32_MAX;
    return high.real - (0x1p84 + 0x1p52) + low.real;
}

/* How far each value of a column lies below its highest. That keeps the sums small enough to be
 * centred afterwards. Zeros fill the last lanes. */
union depths {
    double each[RUN_EVENTS];
    lanes sets[RUN_EVENTS / LANES];
};

USES_LANES static void find_depths(union depths *restrict out, const uint64_t *values, size_t count,
                                   uint64_t highest)
{
    out->sets[(count - 1) / LANES] = (lanes){0};
    for (size_t i = 0; i < count; i++)
        out->each[i] = to_double(highest - values[i]);
}

struct sums {
    double y, xy, yy;
};

USES_LANES static struct sums sum_depths(const union depths *x, const union depths *y, size_t count)
{
    lanes sum = {0};
    lanes xy = {0};
    lanes yy = {0};
    for (size_t i = 0; i * LANES < count; i++) {
        sum += y->sets[i];
        xy += x->sets[i] * y->sets[i];
        yy += y->sets[i] * y->sets[i];
    }
    struct sums sums = {0};
    for (size_t lane = 0; lane < LANES; lane++)
        sums = (struct sums){sums.y + sum[lane], sums.xy + xy[lane], sums.yy + yy[lane]};
    return sums;
}

static void extend_fields(struct digest *digest, const struct run *run)
{
    union depths x;
    union depths y;
    double points = (double)run->count;
    uint64_t last = run->numbers[run->count - 1];
    find_depths(&x, run->numbers, run->count, last);
    struct sums of_x = sum_depths(&x, &x, run->count);
    double mean_x = of_x.y / points;
    for (uint64_t left = level_fields(run->present); left;) {
        unsigned field = take_bit(&left);
        const int64_t *values = run->values[field];
        int64_t peak = column_most(values, run->count);
        find_depths(&y, (const uint64_t *)values, run->count, (uint64_t)peak);
        struct sums sums = sum_depths(&x, &y, run->count);
        double mean_y = sums.y / points;
        struct trend trend = {
            .points = points,
            .mean_x = -mean_x,
            .mean_y = (double)peak - mean_y,
            .xx = of_x.yy - of_x.y * mean_x,
            .xy = sums.xy - sums.y * mean_x,
            .yy = sums.yy - sums.y * mean_y,
        };
        merge_field(digest, field, peak, &trend, last);
    }
}

static void extend_rss(struct digest *digest, const struct run *run)
{
    const int64_t *rss_kb = run->values[EVENT_RSS_KB];
    int64_t bar_kb = jump_bar_kb(digest);
    for (size_t i = 1; i < run->count; i++) {
        int64_t rise_kb = wrapping_subtract(rss_kb[i], rss_kb[i - 1]);
        if (rise_kb > bar_kb) {
            rank_jump(digest, (struct jump){run->numbers[i - 1], run->numbers[i], rise_kb});
            bar_kb = jump_bar_kb(digest);
        }
    }
    int64_t peak_kb = digest->peak[EVENT_RSS_KB];
    if (event_has(&digest->largest, EVENT_RSS_KB) && digest->largest.value[EVENT_RSS_KB] == peak_kb)
        return;
    size_t largest = 0;
    while (rss_kb[largest] != peak_kb)
        largest++;
    run_event(run, largest, &digest->largest);
}

void digest_extend(struct digest *digest, const struct run *run)
{
    struct event first;
    run_event(run, 0, &first);
    if (digest->count == 0) {
        digest->present = digest->jump_count = 0;
        event_copy(&digest->first, &first);
        event_copy(&digest->largest, &first);
    } else {
        note_rise(digest, &digest->last, &first);
    }
    extend_fields(digest, run);
    if (run->present & BIT(EVENT_RSS_KB))
        extend_rss(digest, run);
    run_event(run, run->count - 1, &digest->last);
    digest->present |= run->present;
    digest->count += run->count;
}

void digest_compute(struct digest *digest, const struct event *const *events, size_t count)
{
    struct run run;
    struct run_room room;
    digest->count = 0;
    for (size_t done = 0; done < count; done += run.count) {
        run_gather(&run, &room, events + done, count - done);
        digest_extend(digest, &run);
    }
}

void digest_merge(struct digest *digest, const struct digest *later)
{
    if (later->count == 0)
        return;
    if (digest->count == 0) {
        *digest = *later;
        return;
    }
    for (uint64_t left = level_fields(later->present); left;) {
        unsigned field = take_bit(&left);
        merge_field(digest, field, later->peak[field], &later->trend[field], later->first.number);
    }
    note_rise(digest, &digest->last, &later->first);
    for (unsigned i = 0; i < later->jump_count; i++)
        rank_jump(digest, later->jumps[i]);
    if (event_is_larger(&later->largest, &digest->largest))
        event_copy(&digest->largest, &later->largest);
    event_copy(&digest->last, &later->last);
    digest->present |= later->present;
    digest->count += later->count;
}

void digest_encode(struct bytes *out, const struct digest *digest)
{
    struct event previous = {0};
    bytes_put(out, digest->count);
    bytes_put(out, digest->present);
    event_encode(out, &previous, &digest->first);
    event_encode(out, &previous, &digest->largest);
    event_encode(out, &previous, &digest->last);
    for (uint64_t left = level_fields(digest->present); left;) {
        unsigned field = take_bit(&left);
        bytes_put_signed(out, digest->peak[field]);
        bytes_append(out, &digest->trend[field], sizeof(struct trend));
    }
    bytes_put(out, digest->jump_count);
    for (unsigned i = 0; i < digest->jump_count; i++) {
        const struct jump *jump = &digest->jumps[i];
        bytes_put(out, jump->from - digest->first.number);
        bytes_put(out, jump->event - jump->from);
        bytes_put_signed(out, jump->rss_kb);
    }
}

void digest_decode(struct reader *in, struct digest *digest)
{
    struct event event = {0};
    struct event *const kept[] = {&digest->first, &digest->largest, &digest->last};
    digest->count = reader_get(in);
    digest->present = reader_bounded(in, BIT(EVENT_FIELDS) - 1);
    for (size_t i = 0; i < sizeof kept / sizeof kept[0]; i++) {
        event_decode(in, &event);
        event_copy(kept[i], &event);
    }
    for (uint64_t left = level_fields(digest->present); left;) {
        unsigned field = take_bit(&left);
        digest->peak[field] = reader_signed(in);
        reader_copy(in, &digest->trend[field], sizeof(struct trend));
    }
    digest->jump_count = (unsigned)reader_bounded(in, DIGEST_JUMPS);
    for (unsigned i = 0; i < digest->jump_count; i++) {
        struct jump *jump = &digest->jumps[i];
        jump->from = digest->first.number + reader_get(in);
        jump->event = jump->from + reader_get(in);
        jump->rss_kb = reader_signed(in);
    }
}
