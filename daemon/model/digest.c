#include "daemon/model/digest.h"

#include <math.h>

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

static inline void note_rise(struct digest *digest, const struct event *from,
                             const struct event *to)
{
    if (!event_has(from, EVENT_RSS_KB) || !event_has(to, EVENT_RSS_KB))
        return;
    int64_t rise_kb = wrapping_subtract(to->value[EVENT_RSS_KB], from->value[EVENT_RSS_KB]);
    /* The bar soon rises out of reach, which makes this one test easy to predict. */
    if (rise_kb > (digest->jump_count == DIGEST_JUMPS ? digest->jumps[DIGEST_JUMPS - 1].rss_kb : 0))
        rank_jump(digest, (struct jump){from->number, to->number, rise_kb});
}

static void merge_trend(struct trend *trend, const struct trend *later, double shift_x)
{
    double points = trend->points + later->points;
    double apart_x = later->mean_x + shift_x - trend->mean_x;
    double apart_y = later->mean_y - trend->mean_y;
    double share = later->points / points;
    double weight = trend->points * share;
    trend->xx += later->xx + weight * apart_x * apart_x;
    trend->xy += later->xy + weight * apart_x * apart_y;
    trend->yy += later->yy + weight * apart_y * apart_y;
    trend->mean_x += share * apart_x;
    trend->mean_y += share * apart_y;
    trend->points = points;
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
    merge_trend(&digest->trend[field], later, (double)(origin - digest->first.number));
}

/* Sums are taken from the first point, which keeps them small enough to be centred afterwards. */
static void extend_field(struct digest *digest, unsigned field, const struct event *const *events,
                         size_t count)
{
    size_t i = 0;
    while (!event_has(events[i], field))
        i++;
    const struct event *origin = events[i];
    int64_t peak = origin->value[field];
    struct trend sums = {0};
    for (; i < count; i++) {
        if (!event_has(events[i], field))
            continue;
        double x = (double)(events[i]->number - origin->number);
        double y = (double)events[i]->value[field] - (double)origin->value[field];
        peak = max_i64(peak, events[i]->value[field]);
        sums = (struct trend){sums.points + 1, sums.mean_x + x, sums.mean_y + y,
                              sums.xx + x * x, sums.xy + x * y, sums.yy + y * y};
    }
    double mean_x = sums.mean_x / sums.points;
    double mean_y = sums.mean_y / sums.points;
    struct trend centred = {
        .points = sums.points,
        .mean_x = mean_x,
        .mean_y = mean_y + (double)origin->value[field],
        .xx = sums.xx - sums.mean_x * mean_x,
        .xy = sums.xy - sums.mean_x * mean_y,
        .yy = sums.yy - sums.mean_y * mean_y,
    };
    merge_field(digest, field, peak, &centred, origin->number);
}

void digest_extend(struct digest *digest, const struct event *const *events, size_t count)
{
    if (digest->count == 0) {
        digest->present = digest->jump_count = 0;
        event_copy(&digest->first, events[0]);
        event_copy(&digest->largest, events[0]);
    }
    const struct event *largest = &digest->largest;
    const struct event *previous = digest->count ? &digest->last : events[0];
    uint64_t present = 0;
    for (size_t i = 0; i < count; previous = events[i++]) {
        present |= events[i]->present;
        largest = event_is_larger(events[i], largest) ? events[i] : largest;
        note_rise(digest, previous, events[i]);
    }
    event_copy(&digest->last, previous);
    event_copy(&digest->largest, largest);
    for (uint64_t left = level_fields(present); left;)
        extend_field(digest, take_bit(&left), events, count);
    digest->present |= present;
    digest->count += count;
}

void digest_compute(struct digest *digest, const struct event *const *events, size_t count)
{
    digest->count = 0;
    digest_extend(digest, events, count);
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

double trend_slope(const struct trend *trend)
{
    return trend->points >= 2 ? trend->xy / trend->xx : NAN;
}

double trend_stderr(const struct trend *trend)
{
    if (trend->points < 3)
        return NAN;
    double residual = fmax(trend->yy - trend->xy * trend_slope(trend), 0);
    return sqrt(residual / (trend->points - 2) / trend->xx);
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
