#include "daemon/model/events/digest.h"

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

/* Sums how far each point lies below the highest, which keeps the sums small enough to be centred
 * afterwards. x counts from the last event. */
static struct trend fit(const uint64_t *numbers, const int64_t *values, size_t count, int64_t peak)
{
    double sum_x = 0, sum_y = 0, sum_xx = 0, sum_xy = 0, sum_yy = 0;
    for (size_t i = 0; i < count; i++) {
        double x = (double)(numbers[count - 1] - numbers[i]);
        double y = (double)((uint64_t)peak - (uint64_t)values[i]);
        sum_x += x;
        sum_y += y;
        sum_xx += x * x;
        sum_xy += x * y;
        sum_yy += y * y;
    }
    double mean_x = sum_x / (double)count;
    double mean_y = sum_y / (double)count;
    return (struct trend){
        .points = (double)count,
        .mean_x = -mean_x,
        .mean_y = (double)peak - mean_y,
        .xx = sum_xx - sum_x * mean_x,
        .xy = sum_xy - sum_y * mean_x,
        .yy = sum_yy - sum_y * mean_y,
    };
}

static void extend_fields(struct digest *digest, const struct event_batch *batch)
{
    for (uint64_t left = level_fields(batch->present); left;) {
        unsigned field = take_bit(&left);
        int64_t peak = column_most(batch->values[field], batch->count);
        struct trend trend = fit(batch->numbers, batch->values[field], batch->count, peak);
        merge_field(digest, field, peak, &trend, batch->numbers[batch->count - 1]);
    }
}

static void extend_rss(struct digest *digest, const struct event_batch *batch)
{
    const int64_t *rss_kb = batch->values[EVENT_RSS_KB];
    int64_t bar_kb = jump_bar_kb(digest);
    for (size_t i = 1; i < batch->count; i++) {
        int64_t rise_kb = wrapping_subtract(rss_kb[i], rss_kb[i - 1]);
        if (rise_kb > bar_kb) {
            rank_jump(digest, (struct jump){batch->numbers[i - 1], batch->numbers[i], rise_kb});
            bar_kb = jump_bar_kb(digest);
        }
    }
    int64_t peak_kb = digest->peak[EVENT_RSS_KB];
    if (event_has(&digest->largest, EVENT_RSS_KB) && digest->largest.value[EVENT_RSS_KB] == peak_kb)
        return;
    size_t largest = 0;
    while (rss_kb[largest] != peak_kb)
        largest++;
    batch_event(batch, largest, &digest->largest);
}

void digest_extend(struct digest *digest, const struct event_batch *batch)
{
    struct event first;
    batch_event(batch, 0, &first);
    if (digest->count == 0) {
        digest->present = digest->jump_count = 0;
        digest->first = digest->largest = first;
    } else {
        note_rise(digest, &digest->last, &first);
    }
    extend_fields(digest, batch);
    if (batch->present & BIT(EVENT_RSS_KB))
        extend_rss(digest, batch);
    batch_event(batch, batch->count - 1, &digest->last);
    digest->present |= batch->present;
    digest->count += batch->count;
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
        digest->largest = later->largest;
    digest->last = later->last;
    digest->present |= later->present;
    digest->count += later->count;
}

static double span_s(const struct digest *digest, unsigned field, double per_second)
{
    if (digest->count < 2 || !event_has(&digest->first, field) || !event_has(&digest->last, field))
        return NAN;
    int64_t span = wrapping_subtract(digest->last.value[field], digest->first.value[field]);
    return span < 0 ? NAN : (double)span / per_second;
}

double digest_wall_s(const struct digest *digest)
{
    double wall_s = span_s(digest, EVENT_WALL_NS, NS_PER_S);
    return isnan(wall_s) ? span_s(digest, EVENT_TIME_MS, 1000) : wall_s;
}

double digest_cpu_s(const struct digest *digest)
{
    return span_s(digest, EVENT_CPU_NS, NS_PER_S);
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
    digest->count = reader_get(in);
    digest->present = reader_bounded(in, BIT(EVENT_FIELDS) - 1);
    digest->first = *event_decode(in, &event);
    digest->largest = *event_decode(in, &event);
    digest->last = *event_decode(in, &event);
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
