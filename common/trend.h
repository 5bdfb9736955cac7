/* A least-squares line, kept as centred sums: they stay exact far from the origin, and merge. */
#ifndef COMMON_TREND_H
#define COMMON_TREND_H

/* It starts zeroed. Digests of events store it as it lies in memory. */
struct trend {
    double points, mean_x, mean_y, xx, xy, yy;
};

void trend_add(struct trend *trend, double x, double y);

/* Adds the points of another, moved along x by `shift_x`. That has at least one. */
void trend_merge(struct trend *trend, const struct trend *other, double shift_x);

/* Multiplies every x. */
void trend_stretch(struct trend *trend, double factor);

/* NaN where there are too few points: two for the slope, three for its standard error. */
double trend_slope(const struct trend *trend);
double trend_stderr(const struct trend *trend);

#endif
