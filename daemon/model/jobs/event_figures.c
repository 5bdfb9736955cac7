#include "daemon/model/jobs/event_figures.h"

#include <math.h>
#include <stdlib.h>

#include "common/alloc.h"

struct fit fit_of(const struct trend *trend)
{
    return (struct fit){trend_slope(trend), trend_stderr(trend), trend->points, trend->mean_x,
                        trend->mean_y};
}

void event_figures_init(struct event_figures *figures)
{
    *figures = (struct event_figures){.per_second = NAN, .cpu_s_per_event = NAN};
    for (unsigned field = 0; field < EVENT_FIELDS; field++)
        figures->fit[field] = (struct fit){NAN, NAN, 0, NAN, NAN};
}

/* How far a field rose from the first recorded event to the last, in seconds; NaN if unknown. */
static double span_s(const struct digest *digest, unsigned field, double per_second)
{
    if (digest->count < 2 || !event_has(&digest->first, field) || !event_has(&digest->last, field))
        return NAN;
    int64_t span = wrapping_subtract(digest->last.value[field], digest->first.value[field]);
    return span < 0 ? NAN : (double)span / per_second;
}

static void measure_rates(struct event_figures *figures, const struct events *events,
                          const struct digest *all)
{
    /* Each step between recorded events also stands for those that sampling left out. */
    double steps = (double)(all->count - 1) * (double)figures->count / (double)events->settled;
    double wall_s = span_s(all, EVENT_WALL_NS, NS_PER_S);
    if (isnan(wall_s))
        wall_s = span_s(all, EVENT_TIME_MS, 1000);
    figures->per_second = wall_s > 0 ? steps / wall_s : NAN;
    figures->cpu_s_per_event = span_s(all, EVENT_CPU_NS, NS_PER_S) / steps;
}

int event_figures_measure(struct event_figures *figures, struct events *events, uint64_t fit_from)
{
    struct digest all, later;
    event_figures_init(figures);
    int error = events_digest(events, 0, &all);
    if (error || (error = events_digest(events, fit_from, &later)))
        return error;
    figures->count = events_count(events);
    figures->dropped = events->dropped;
    figures->thinned = events->thinned;
    figures->last = events->highest;
    if (all.count == 0)
        return 0;
    figures->any_recorded = true;
    figures->first = all.first.number;
    measure_rates(figures, events, &all);
    figures->present = all.present & ~(BIT(EVENT_VMEM_KB) - 1);
    for (uint64_t left = figures->present; left;) {
        unsigned field = take_bit(&left);
        figures->peak[field] = all.peak[field];
        if (later.count > 0 && (later.present & BIT(field))) {
            figures->fit[field] = fit_of(&later.trend[field]);
            figures->fit[field].mean_x += (double)later.first.number;
        }
    }
    for (; figures->jump_count < all.jump_count; figures->jump_count++)
        figures->jumps[figures->jump_count] = all.jumps[figures->jump_count];
    return 0;
}

#define FIGURE(member) FIELD(struct event_figures, member)
#define JUMP(member) FIELD(struct jump, member)

static const struct field fields[] = {
    FIGURE(count),        FIGURE(dropped),         FIGURE(thinned),
    FIGURE(any_recorded), FIGURE(first),           FIGURE(last),
    FIGURE(per_second),   FIGURE(cpu_s_per_event), {0}};
static const struct field jump_fields[] = {JUMP(from), JUMP(event), JUMP(rss_kb), {0}};

static void save(void *part, struct saving *saving)
{
    const struct event_figures *figures = *(struct event_figures **)part;
    struct bytes *out = saving->out;
    if (!figures || (figures->count == 0 && figures->dropped == 0))
        return;
    fields_save(figures, fields, out);
    bytes_put(out, figures->present);
    for (uint64_t left = figures->present; left;) {
        unsigned field = take_bit(&left);
        bytes_put_signed(out, figures->peak[field]);
        bytes_append(out, &figures->fit[field], sizeof(struct fit));
    }
    bytes_put(out, figures->jump_count);
    for (size_t i = 0; i < figures->jump_count; i++)
        fields_save(&figures->jumps[i], jump_fields, out);
}

static void load(void *part, struct loading *loading)
{
    struct reader *in = loading->in;
    struct event_figures *figures = alloc_resize(*(void **)part, 1, sizeof *figures);
    *(struct event_figures **)part = figures;
    event_figures_init(figures);
    fields_load(figures, fields, in);
    figures->present = reader_bounded(in, BIT(EVENT_FIELDS) - 1);
    for (uint64_t left = figures->present; left;) {
        unsigned field = take_bit(&left);
        figures->peak[field] = reader_signed(in);
        reader_copy(in, &figures->fit[field], sizeof(struct fit));
    }
    figures->jump_count = reader_bounded(in, DIGEST_JUMPS);
    for (size_t i = 0; i < figures->jump_count; i++)
        fields_load(&figures->jumps[i], jump_fields, in);
}

static void release(void *part)
{
    free(*(struct event_figures **)part);
}

const struct part event_figures_part = {.version = 1, .save = save, .load = load, .free = release};
