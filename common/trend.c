#include "common/trend.h"

#include <math.h>

void trend_merge(struct trend *trend, const struct trend *other, double shift_x)
{
    double points = trend->points + other->points;
    double apart_x = other->mean_x + shift_x - trend->mean_x;
    double apart_y = other->mean_y - trend->mean_y;
    double share = other->points / points;
    double weight = trend->points * share;
    trend->xx += other->xx + weight * apart_x * apart_x;
    trend->xy += other->xy + weight * apart_x * apart_y;
    trend->yy += other->yy + weight * apart_y * apart_y;
    trend->mean_x += share * apart_x;
    trend->mean_y += share * apart_y;
    trend->points = points;
}

void trend_add(struct trend *trend, double x, double y)
{
    trend_merge(trend, &(struct trend){.points = 1, .mean_x = x, .mean_y = y}, 0);
}

void trend_stretch(struct trend *trend, double factor)
{
    trend->mean_x *= factor;
    trend->xx *= factor * factor;
    trend->xy *= factor;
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
