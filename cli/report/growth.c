#include "cli/report/growth.h"

#include <math.h>
#include <stdbool.h>

enum { SLIGHT_KB = 256, STEADY_POINTS = 30 };

/* The share of the variance that the line explains. A lone step cannot bring it above 3/4. */
static double explained(const struct growth *growth)
{
    double square = growth->slope * growth->slope;
    return square / (square + (growth->points - 2) * pow(growth->standard_error, 2));
}

/* A step at fraction f of an evenly sampled range tilts the line by 6 f (1 - f) step / range. */
static double share_of_jump(const struct growth *growth)
{
    double range = growth->last - growth->first;
    double fraction = (growth->jump_at - growth->first) / range;
    return fmin(1, 6 * fraction * (1 - fraction) * growth->jump_kb / range / growth->slope);
}

static enum growth_verdict judge(struct growth *growth)
{
    if (!(growth->points >= GROWTH_LEAST_POINTS) || isnan(growth->slope + growth->standard_error))
        return GROWTH_UNKNOWN;
    if (growth->slope <= 3 * growth->standard_error)
        return GROWTH_NONE;
    /* Memory that is taken and given back makes many rises of like size. */
    if (growth->jump_kb >= SLIGHT_KB && growth->jump_kb >= 2 * growth->next_jump_kb) {
        growth->jump_share = share_of_jump(growth);
        if (growth->jump_share >= 0.5 && explained(growth) < 0.9)
            return GROWTH_JUMP;
    }
    if (growth->slope * (growth->last - growth->first) < SLIGHT_KB)
        return GROWTH_SLIGHT;
    return explained(growth) >= 0.9 && growth->points >= STEADY_POINTS ? GROWTH_STEADY
                                                                       : GROWTH_UNEVEN;
}

static bool note_rise(struct growth *growth, double rise_kb, double at)
{
    growth->next_jump_kb = fmax(growth->next_jump_kb, fmin(rise_kb, growth->jump_kb));
    if (!(rise_kb > growth->jump_kb))
        return false;
    growth->jump_kb = rise_kb;
    growth->jump_at = at;
    return true;
}

struct growth growth_by_event(const cJSON *process)
{
    struct growth growth = {.slope = json_number(process, "leak.rss_kb.per_event"),
                            .standard_error = json_number(process, "leak.rss_kb.stderr"),
                            .points = json_number(process, "leak.rss_kb.points"),
                            .last = json_number(process, "events.last")};
    const cJSON *jump = NULL;
    cJSON_ArrayForEach (jump, json_at(process, "jumps")) {
        double from = json_number(jump, "from");
        double to = json_number(jump, "event");
        if (from >= GROWTH_FIRST_EVENT &&
            note_rise(&growth, json_number(jump, "rss_kb"), (from + to) / 2))
            growth.jump = jump;
    }
    growth.first = fmax(GROWTH_FIRST_EVENT, json_number(process, "events.first"));
    growth.verdict = judge(&growth);
    return growth;
}

/* Times are seconds since the first sample. An rss of 0 is a job with no process left. */
static struct growth fit_from(const cJSON *usage, double from_s)
{
    struct growth growth = {0};
    double mean_s = 0, mean_kb = 0, sum_ss = 0, sum_sk = 0, sum_kk = 0, before_kb = 0;
    const cJSON *time = cJSON_GetArrayItem(json_at(usage, "time_ms"), 0);
    const cJSON *rss = cJSON_GetArrayItem(json_at(usage, "rss_kb"), 0);
    for (double start_ms = json_value(time); time && rss; time = time->next, rss = rss->next) {
        double at_s = (json_value(time) - start_ms) / 1000;
        double kb = json_value(rss);
        if (!(at_s >= from_s && kb > 0))
            continue;
        if (growth.points++ == 0)
            growth.first = at_s;
        else
            note_rise(&growth, kb - before_kb, (growth.last + at_s) / 2);
        growth.last = at_s;
        before_kb = kb;
        double off_s = at_s - mean_s;
        double off_kb = kb - mean_kb;
        mean_s += off_s / growth.points;
        mean_kb += off_kb / growth.points;
        sum_ss += off_s * (at_s - mean_s);
        sum_sk += off_s * (kb - mean_kb);
        sum_kk += off_kb * (kb - mean_kb);
    }
    growth.slope = sum_sk / sum_ss;
    growth.standard_error =
        sqrt(fmax(0, sum_kk - growth.slope * sum_sk) / (growth.points - 2) / sum_ss);
    return growth;
}

struct growth growth_by_time(const cJSON *usage)
{
    struct growth growth = fit_from(usage, fit_from(usage, 0).last / 5);
    if (growth.last < GROWTH_LEAST_S)
        return growth;
    growth.verdict = judge(&growth);
    struct growth later = fit_from(usage, (growth.first + growth.last) / 2);
    if (growth.verdict >= GROWTH_UNEVEN &&
        later.slope + 2 * later.standard_error < growth.slope / 10)
        growth.verdict = GROWTH_STOPPED;
    return growth;
}
