#include "daemon/model/findings/evidence/growth.h"

#include <math.h>

enum { SURE_ERRORS = 3, OTHER_SURE_ERRORS = 10, SLIGHT_KB = 256 };

/* A line through fewer may be chance. Samples over time wander more than events do. */
enum { STEADY_EVENTS = 20, STEADY_SAMPLES = 30 };

const char *const growth_names[GROWTH_VERDICTS] = {
    [GROWTH_UNKNOWN] = "unknown", [GROWTH_NONE] = "none", [GROWTH_SLIGHT] = "slight",
    [GROWTH_STOPPED] = "stopped", [GROWTH_JUMP] = "jump", [GROWTH_UNEVEN] = "uneven",
    [GROWTH_STEADY] = "steady",
};

bool growth_is_sure(const struct fit *fit)
{
    return fit->points >= GROWTH_LEAST_POINTS && fit->slope > SURE_ERRORS * fit->standard_error;
}

/* Takes in a rise between neighbouring points. Returns whether it is the largest so far. */
static bool note_rise(struct growth *growth, double rise_kb, double at)
{
    growth->next_jump_kb = fmax(growth->next_jump_kb, fmin(rise_kb, growth->jump_kb));
    if (!(rise_kb > growth->jump_kb))
        return false;
    growth->jump_kb = rise_kb;
    growth->jump_at = at;
    return true;
}

/* The share of the variance that the line explains. A lone step cannot bring it above 3/4. */
static double explained(const struct fit *fit)
{
    double square = fit->slope * fit->slope;
    return square / (square + (fit->points - 2) * pow(fit->standard_error, 2));
}

/* A step at fraction f of an evenly sampled range tilts the line by 6 f (1 - f) step / range. */
static double share_of_jump(const struct growth *growth)
{
    double range = growth->last - growth->first;
    double fraction = (growth->jump_at - growth->first) / range;
    return fmin(1, 6 * fraction * (1 - fraction) * growth->jump_kb / range / growth->fit.slope);
}

static enum growth_verdict verdict_of(const struct growth *growth, double steady_points)
{
    const struct fit *fit = &growth->fit;
    if (!(fit->points >= GROWTH_LEAST_POINTS) || isnan(fit->slope + fit->standard_error))
        return GROWTH_UNKNOWN;
    if (!growth_is_sure(fit))
        return GROWTH_NONE;
    /* Memory that is taken and given back makes many rises of like size. */
    if (growth->jump_kb >= SLIGHT_KB && growth->jump_kb >= 2 * growth->next_jump_kb &&
        share_of_jump(growth) >= 0.5 && explained(fit) < 0.9)
        return GROWTH_JUMP;
    if (growth->rise_kb < SLIGHT_KB)
        return GROWTH_SLIGHT;
    return explained(fit) >= 0.9 && fit->points >= steady_points ? GROWTH_STEADY : GROWTH_UNEVEN;
}

static void judge(struct growth *growth, double steady_points)
{
    growth->rise_kb = growth->fit.slope * (growth->last - growth->first);
    growth->verdict = verdict_of(growth, steady_points);
    growth->jump_share = growth->verdict == GROWTH_JUMP ? share_of_jump(growth) : NAN;
    growth->rest_rises = growth->jump_share < 0.9;
    growth->jump_stands_out =
        growth->verdict != GROWTH_JUMP && growth->jump_kb > 10 * fabs(growth->fit.slope);
}

struct growth growth_by_event(const struct event_figures *figures, uint64_t fit_from)
{
    struct growth growth = {.fit = figures->fit[EVENT_RSS_KB],
                            .first = fmax((double)fit_from, (double)figures->first),
                            .last = (double)figures->last};
    if (figures->by_arrival) {
        fit_from = figures->first_place;
        growth.first = (double)fit_from;
        growth.last = (double)figures->last_place;
    }
    for (size_t i = 0; i < figures->jump_count; i++) {
        const struct jump *jump = event_figures_placed(figures, i);
        double middle = ((double)jump->from + (double)jump->event) / 2;
        if (jump->from >= fit_from && note_rise(&growth, (double)jump->rss_kb, middle))
            growth.jump = &figures->jumps[i];
    }
    judge(&growth, STEADY_EVENTS);
    return growth;
}

/* Counts from the first sample. */
static double sample_s(const struct usage *usage, size_t index)
{
    struct usage_walk walk = usage_walk(usage);
    usage_next(&walk);
    int64_t first_ms = walk.sample.time_ms;
    for (size_t i = 0; i < index; i++)
        usage_next(&walk);
    return (double)wrapping_subtract(walk.sample.time_ms, first_ms) / 1000;
}

/* A level of 0 is a job with no process left, or none on a GPU. */
static struct growth fit_samples(const struct usage *usage, enum usage_field field, double from_s)
{
    struct growth growth = {0};
    struct trend trend = {0};
    double before_kb = 0;
    struct usage_walk walk = usage_walk(usage);
    bool has_more = usage_next(&walk);
    for (int64_t first_ms = walk.sample.time_ms; has_more; has_more = usage_next(&walk)) {
        double at_s = (double)wrapping_subtract(walk.sample.time_ms, first_ms) / 1000;
        double kb = (double)walk.sample.value[field];
        if (at_s < from_s || kb <= 0)
            continue;
        if (trend.points == 0)
            growth.first = at_s;
        else
            note_rise(&growth, kb - before_kb, (growth.last + at_s) / 2);
        trend_add(&trend, at_s, kb);
        growth.last = at_s;
        before_kb = kb;
    }
    growth.fit = fit_of(&trend);
    return growth;
}

struct growth growth_by_time(const struct usage *usage, enum usage_field field)
{
    struct growth whole = fit_samples(usage, field, 0);
    double start_s = field == USAGE_RSS_KB ? 0 : whole.first; /* a GPU may be taken up late */
    struct growth growth = fit_samples(usage, field, start_s + (whole.last - start_s) / 5);
    judge(&growth, STEADY_SAMPLES);
    struct fit later = fit_samples(usage, field, (growth.first + growth.last) / 2).fit;
    if (growth.last - start_s < GROWTH_LEAST_S)
        growth.verdict = GROWTH_UNKNOWN;
    else if (growth.verdict >= GROWTH_UNEVEN &&
             later.slope + 2 * later.standard_error < growth.fit.slope / 10)
        growth.verdict = GROWTH_STOPPED;
    return growth;
}

double growth_lately(const struct usage *usage)
{
    struct fit fit = fit_samples(usage, USAGE_RSS_KB, sample_s(usage, usage->count / 2)).fit;
    return growth_is_sure(&fit) ? fit.slope : 0;
}

bool growth_of_other(const struct growth *of_rss, const struct event_figures *figures,
                     unsigned field)
{
    const struct fit *fit = &figures->fit[field];
    bool follows_rss = field == EVENT_RSS_KB || field == EVENT_PSS_KB ||
                       (field == EVENT_VMEM_KB && of_rss->verdict >= GROWTH_JUMP);
    return !follows_rss && fit->points >= GROWTH_LEAST_POINTS &&
           fit->slope > OTHER_SURE_ERRORS * fit->standard_error;
}

bool growth_is_jump(const struct growth *growth, const struct jump *jump)
{
    return jump->rss_kb >= SLIGHT_KB &&
           (double)jump->rss_kb >
               1.5 * fmax(0, growth->fit.slope) * (double)(jump->event - jump->from);
}
