#include "cli/top/strip.h"

#include <langinfo.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

enum { STEPS = 8 };

void strip_fill(struct strip *strip, const cJSON *values, double most, int columns)
{
    strip->columns = columns < 1 ? 1 : columns > STRIP_MOST_COLUMNS ? STRIP_MOST_COLUMNS : columns;
    double sums[STRIP_MOST_COLUMNS] = {0};
    double weights[STRIP_MOST_COLUMNS] = {0};
    double width = (double)strip->columns / fmax(1, cJSON_GetArraySize(values));
    int index = 0;
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, values) {
        double left = width * index++;
        double right = width * index;
        double value = json_value(item);
        for (int i = (int)left; value <= most && i < right - 1e-9 && i < strip->columns; i++) {
            double overlap = fmin(right, i + 1) - fmax(left, i);
            sums[i] += overlap * value;
            weights[i] += overlap;
        }
    }
    for (int i = 0; i < strip->columns; i++)
        strip->levels[i] = weights[i] > 1e-9 ? sums[i] / weights[i] : NAN;
}

double strip_mean(const struct strip *strip, int first)
{
    double sum = 0;
    int count = 0;
    for (int i = first; i < strip->columns; i++) {
        sum += isnan(strip->levels[i]) ? 0 : strip->levels[i];
        count += !isnan(strip->levels[i]);
    }
    return count ? sum / count : NAN;
}

double strip_peak(const struct strip *strip)
{
    double peak = NAN;
    for (int i = 0; i < strip->columns; i++)
        peak = fmax(peak, strip->levels[i]);
    return peak;
}

void strip_draw(const struct strip *strip, double bottom, double top, char out[STRIP_BYTES])
{
    static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const ascii[] = {" ", "_", "_", "-", "-", "=", "=", "#", "#"};
    bool unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
    *out = '\0';
    for (int i = 0; i < strip->columns; i++) {
        double height = (strip->levels[i] - bottom) / (top - bottom);
        int step = height > 0 ? (int)lround(STEPS * fmin(height, 1)) : 0;
        /* Idle must look different from no data. */
        bool idle = step == 0 && bottom == 0 && !isnan(height);
        out = stpcpy(out, idle ? "." : unicode ? blocks[step] : ascii[step]);
    }
}
