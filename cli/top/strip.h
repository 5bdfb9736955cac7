/* A series drawn as bars of characters: blocks in a UTF-8 locale, else ASCII. */
#ifndef CLI_TOP_STRIP_H
#define CLI_TOP_STRIP_H

#include "cli/client/json.h"

enum { STRIP_MOST_COLUMNS = 300, STRIP_BYTES = 3 * STRIP_MOST_COLUMNS + 1 };

struct strip {
    int columns;
    double levels[STRIP_MOST_COLUMNS]; /* NAN where there is no data */
};

/* Averages or stretches the values over the columns. Nulls, and values above `most`, are no data.
 */
void strip_fill(struct strip *strip, const cJSON *values, double most, int columns);

/* Of the columns from `first` on; NAN without data. */
double strip_mean(const struct strip *strip, int first);
double strip_peak(const struct strip *strip);

/* Draws the row of a chart that covers the levels from `bottom` to `top`. */
void strip_draw(const struct strip *strip, double bottom, double top, char out[STRIP_BYTES]);

#endif
