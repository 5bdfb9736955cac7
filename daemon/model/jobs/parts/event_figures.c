#include "daemon/model/jobs/parts/event_figures.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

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

static void measure_rates(struct event_figures *figures, const struct digest *all, uint64_t count)
{
    /* Each step between recorded events also stands for those that sampling left out. */
    double steps = (double)(all->count - 1) * (double)count / (double)all->count;
    double wall_s = digest_wall_s(all);
    figures->per_second = wall_s > 0 ? steps / wall_s : NAN;
    figures->cpu_s_per_event = digest_cpu_s(all) / steps;
}

static void measure_places(struct event_figures *figures, const struct events *events,
                           const struct digest *all)
{
    const struct arrivals *arrivals = events->arrivals;
    figures->by_arrival = true;
    figures->first = arrivals->lowest;
    figures->latest = arrivals->latest;
    figures->first_place = EVENTS_LEAK_FROM + EVENTS_LEAK_FROM * events->skipped / all->count;
    figures->last_place = all->last.number;
    memcpy(figures->jump_places, figures->jumps, sizeof figures->jumps);
    memcpy(figures->jumps, arrivals->jumps, sizeof figures->jumps);
}

int event_figures_measure(struct event_figures *figures, struct events *events, uint64_t fit_from)
{
    struct digest all, later;
    event_figures_init(figures);
    int by_arrival = events_course(events, 0, &all);
    if (by_arrival < 0 || events_course(events, fit_from, &later) < 0)
        return -EAGAIN;
    figures->count = events_count(events);
    figures->dropped = events->dropped;
    figures->thinned = events->thinned;
    figures->last = figures->latest = events->highest;
    if (all.count == 0)
        return 0;
    figures->any_recorded = true;
    figures->first = all.first.number;
    measure_rates(figures, &all, by_arrival ? all.count + events->skipped : figures->count);
    figures->present = all.present & ~(BIT(EVENT_VMEM_KB) - 1);
    for (uint64_t left = figures->present; left;) {
        unsigned field = take_bit(&left);
        figures->peak[field] = all.peak[field];
        if (later.count > 0 && (later.present & BIT(field)) && later.trend[field].points > 0) {
            figures->fit[field] = fit_of(&later.trend[field]);
            figures->fit[field].mean_x += by_arrival ? NAN : (double)later.first.number;
        }
    }
    for (; figures->jump_count < all.jump_count; figures->jump_count++)
        figures->jumps[figures->jump_count] = all.jumps[figures->jump_count];
    if (by_arrival)
        measure_places(figures, events, &all);
    return 0;
}

#define FIGURE(member) FIELD(struct event_figures, member)
#define JUMP(member) FIELD(struct jump, member)

static const struct field fields[] = {FIGURE(count),
                                      FIGURE(dropped),
                                      FIGURE(thinned),
                                      FIGURE(any_recorded),
                                      FIGURE(first),
                                      FIGURE(last),
                                      FIGURE(per_second),
                                      FIGURE(cpu_s_per_event),
                                      FIGURE(latest),
                                      FIGURE(by_arrival),
                                      FIGURE(first_place),
                                      FIGURE(last_place),
                                      {0}};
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
    for (size_t i = 0; figures->by_arrival && i < figures->jump_count; i++)
        fields_save(&figures->jump_places[i], jump_fields, out);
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
    for (size_t i = 0; figures->by_arrival && i < figures->jump_count; i++)
        fields_load(&figures->jump_places[i], jump_fields, in);
}

static void release(void *part)
{
    free(*(struct event_figures **)part);
}

const struct part event_figures_part = {.version = 1, .save = save, .load = load, .free = release};
