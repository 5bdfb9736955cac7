#include "daemon/model/findings/growth.h"

#include <math.h>

enum { SURE_ERRORS = 3, SLIGHT_KB = 256, STEADY_POINTS = 30 };

const char *const growth_names[GROWTH_VERDICTS] = {
    [GROWTH_UNKNOWN] = "unknown", [GROWTH_NONE] = "none", [GROWTH_SLIGHT] = "slight",
    [GROWTH_STOPPED] = "stopped", [GROWTH_JUMP] = "jump", [GROWTH_UNEVEN] = "uneven",
    [GROWTH_STEADY] = "steady",
};

bool growth_is_sure(double slope, double standard_error, double points)
{
    return points >= GROWTH_LEAST_POINTS && slope > SURE_ERRORS * standard_error;
}

bool growth_note_rise(struct growth *growth, double rise_kb, double at)
{
    growth->next_jump_kb = fmax(growth->next_jump_kb, fmin(rise_kb, growth->jump_kb));
    if (!(rise_kb > growth->jump_kb))
        return false;
    growth->jump_kb = rise_kb;
    growth->jump_at = at;
    return true;
}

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

static enum growth_verdict verdict_of(struct growth *growth)
{
    if (!(growth->points >= GROWTH_LEAST_POINTS) || isnan(growth->slope + growth->standard_error))
        return GROWTH_UNKNOWN;
    if (!growth_is_sure(growth->slope, growth->standard_error, growth->points))
        return GROWTH_NONE;
    /* Memory that is taken and given back makes many rises of like size. */
    if (growth->jump_kb >= SLIGHT_KB && growth->jump_kb >= 2 * growth->next_jump_kb) {
        growth->jump_share = share_of_jump(growth);
        if (growth->jump_share >= 0.5 && explained(growth) < 0.9)
            return GROWTH_JUMP;
    }
    if (growth->rise_kb < SLIGHT_KB)
        return GROWTH_SLIGHT;
    return explained(growth) >= 0.9 && growth->points >= STEADY_POINTS ? GROWTH_STEADY
                                                                       : GROWTH_UNEVEN;
}

void growth_judge(struct growth *growth)
{
    growth->rise_kb = growth->slope * (growth->last - growth->first);
    growth->verdict = verdict_of(growth);
}
