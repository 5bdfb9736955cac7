#include "daemon/model/events/arrivals.h"

#include <math.h>
#include <string.h>

#include "common/alloc.h"
#include "daemon/model/part.h"

/* Takes the numbers so far to be evenly spread over their places. */
struct arrivals *arrivals_create(const struct digest *all, const struct digest *later)
{
    struct arrivals *arrivals = alloc_zeroed(1, sizeof *arrivals);
    arrivals->lowest = UINT64_MAX;
    if (all->count == 0)
        return arrivals;
    struct digest *digest = &arrivals->digest;
    *digest = *all;
    digest->first.number = 0;
    digest->last.number = all->count - 1;
    arrivals->next_place = all->count;
    arrivals->lowest = all->first.number;
    arrivals->latest = all->last.number;

    bool has_fit = all->count > EVENTS_LEAK_FROM && later->count > 1;
    uint64_t early = all->count - later->count;
    double pace =
        has_fit ? (double)(later->count - 1) / (double)(later->last.number - later->first.number)
                : 0;
    for (unsigned field = EVENT_VMEM_KB; field < EVENT_FIELDS; field++) {
        bool is_fitted = has_fit && (later->present & BIT(field));
        digest->trend[field] = is_fitted ? later->trend[field] : (struct trend){0};
        trend_stretch(&digest->trend[field], pace);
        digest->trend[field].mean_x += (double)early;
    }
    for (unsigned i = 0; i < all->jump_count; i++) {
        struct jump *jump = &digest->jumps[i];
        arrivals->jumps[i] = *jump;
        double place =
            fmin((double)(jump->from - later->first.number) * pace, (double)(later->count - 2));
        jump->from = has_fit && jump->from >= later->first.number ? early + (uint64_t)place : 0;
        jump->event = jump->from + 1;
    }
    return arrivals;
}

/* Those from before the batch are in the order that they had, less some at the end. */
static void name_jumps(struct arrivals *arrivals, const struct event_batch *batch)
{
    struct jump earlier[DIGEST_JUMPS];
    memcpy(earlier, arrivals->jumps, sizeof earlier);
    for (unsigned i = 0, kept = 0; i < arrivals->digest.jump_count; i++) {
        const struct jump *jump = &arrivals->digest.jumps[i];
        uint64_t at = jump->event - arrivals->next_place;
        arrivals->jumps[i] = at >= batch->count
                                 ? earlier[kept++]
                                 : (struct jump){at ? batch->numbers[at - 1] : arrivals->latest,
                                                 batch->numbers[at], jump->rss_kb};
    }
}

static void add_part(struct arrivals *arrivals, const struct event_batch *batch, size_t from,
                     size_t count)
{
    if (count == 0)
        return;
    struct event_batch part, placed;
    uint64_t places[BATCH_EVENTS];
    batch_slice(&part, batch, from, count);
    batch_slice(&placed, batch, from, count);
    placed.numbers = places;
    for (size_t i = 0; i < count; i++) {
        places[i] = arrivals->next_place + i;
        arrivals->lowest = part.numbers[i] < arrivals->lowest ? part.numbers[i] : arrivals->lowest;
    }
    digest_extend(&arrivals->digest, &placed);
    name_jumps(arrivals, &part);
    arrivals->latest = part.numbers[count - 1];
    if (arrivals->next_place < EVENTS_LEAK_FROM)
        memset(arrivals->digest.trend, 0, sizeof arrivals->digest.trend);
    arrivals->next_place += count;
}

void arrivals_add(struct arrivals *arrivals, const struct event_batch *batch)
{
    size_t early =
        arrivals->next_place < EVENTS_LEAK_FROM ? EVENTS_LEAK_FROM - arrivals->next_place : 0;
    early = early < batch->count ? early : batch->count;
    add_part(arrivals, batch, 0, early);
    add_part(arrivals, batch, early, batch->count - early);
}

#define ARRIVALS(member) FIELD(struct arrivals, member)
#define JUMPS(member) FIELD_EACH(struct arrivals, jumps, .member)

static const struct field fields[] = {ARRIVALS(next_place),
                                      ARRIVALS(lowest),
                                      ARRIVALS(latest),
                                      JUMPS(from),
                                      JUMPS(event),
                                      JUMPS(rss_kb),
                                      {0}};

void arrivals_encode(struct bytes *out, const struct arrivals *arrivals)
{
    digest_encode(out, &arrivals->digest);
    fields_save(arrivals, fields, out);
}

void arrivals_decode(struct reader *in, struct arrivals *arrivals)
{
    digest_decode(in, &arrivals->digest);
    fields_load(arrivals, fields, in);
}
