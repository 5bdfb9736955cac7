#include "cli/bench/statistics.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "common/numbers.h"

enum { TRIM_ONE_IN = 5, BISECTIONS = 48 };

/* Linux adds resident pages to its count in batches of 32 or more. */
static const double grains[METRIC_COUNT] = {1e-9, 1e-6, 128};

static int ascending(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

/* Leaves the values sorted. */
static double median(double *values, int count)
{
    qsort(values, (size_t)count, sizeof *values, ascending);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

struct center statistics_center(const double *values, int count)
{
    assert(count >= 1 && count <= RUNS_MOST);
    double work[RUNS_MOST];
    for (int i = 0; i < count; i++) {
        if (isnan(values[i]))
            return (struct center){NAN, NAN, NAN, NAN};
        work[i] = values[i];
    }
    struct center center = {.median = median(work, count)};
    center.min = work[0];
    center.max = work[count - 1];
    for (int i = 0; i < count; i++)
        work[i] = fabs(work[i] - center.median);
    center.spread = median(work, count);
    return center;
}

/* The chance that |t| < sqrt(degrees) * tan(angle). For whole degrees it is a finite series. */
static double chance_within(double angle, int degrees)
{
    double cosine = cos(angle);
    double term = degrees % 2 ? cosine : 1;
    double sum = 0;
    for (int power = degrees % 2; power <= degrees - 2; power += 2) {
        sum += term;
        term *= cosine * cosine * (power + 1) / (power + 2);
    }
    return degrees % 2 ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

double statistics_critical_t(double risk, int degrees)
{
    double low = 0;
    double high = M_PI_2;
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;
        if (chance_within(middle, degrees) < 1 - risk)
            low = middle;
        else
            high = middle;
    }
    return sqrt(degrees) * tan(high);
}

static double mean(const double *values, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += values[i];
    return sum / count;
}

/* Yuen's standard error of a trimmed mean: the trimmed values count as the nearest kept one. */
static double trimmed_error(double *sorted, int count, int trimmed)
{
    for (int i = 0; i < trimmed; i++) {
        sorted[i] = sorted[trimmed];
        sorted[count - 1 - i] = sorted[count - 1 - trimmed];
    }
    double middle = mean(sorted, count);
    double squares = 0;
    for (int i = 0; i < count; i++)
        squares += (sorted[i] - middle) * (sorted[i] - middle);
    double kept = count - 2 * trimmed;
    return sqrt(squares / (kept * (kept - 1)));
}

struct ratio statistics_ratio(const double *values, const double *base, int count, double grain,
                              double risk)
{
    assert(count >= 1 && count <= RUNS_MOST);
    double logarithms[RUNS_MOST];
    for (int i = 0; i < count; i++) {
        if (!(values[i] > 0 && base[i] > 0))
            return (struct ratio){NAN, NAN, NAN};
        logarithms[i] = log(values[i] / base[i]);
    }
    qsort(logarithms, (size_t)count, sizeof *logarithms, ascending);
    int trimmed = count / TRIM_ONE_IN;
    int kept = count - 2 * trimmed;
    double middle = mean(logarithms + trimmed, kept);
    if (kept < 2)
        return (struct ratio){exp(middle), NAN, NAN};
    /* Rounding two values to a grain adds a sixth of its square to their difference's variance. */
    double least_error = grain / statistics_center(base, count).median / sqrt(6.0 * kept);
    double error = fmax(trimmed_error(logarithms, count, trimmed), least_error);
    double reach = statistics_critical_t(risk, kept - 1) * error;
    return (struct ratio){exp(middle), exp(middle - reach), exp(middle + reach)};
}

static void swap(int *a, int *b)
{
    int held = *a;
    *a = *b;
    *b = held;
}

void statistics_order(int *order, int count, int round, unsigned short random[3])
{
    if (round % 2) {
        for (int i = 0; i < count / 2; i++)
            swap(&order[i], &order[count - 1 - i]);
        return;
    }
    for (int i = 0; i < count; i++) {
        order[i] = i;
        swap(&order[i], &order[(int)(erand48(random) * (i + 1))]);
    }
}

/* Bonferroni's rule, which holds however the comparisons depend on each other. */
static double risk_of_each(const struct gate *gate)
{
    int intervals = 0;
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        intervals += gate->judges[metric] ? gate->comparisons : 0;
    return (1 - STATISTICS_CONFIDENCE) / intervals;
}

struct verdict statistics_verdict(const struct gate *gate, const struct runs *runs,
                                  const struct runs *first)
{
    struct verdict verdict = {0};
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        struct center center = statistics_center(runs->values[metric], runs->count);
        struct ratio ratio = first
                                 ? statistics_ratio(runs->values[metric], first->values[metric],
                                                    runs->count, grains[metric], risk_of_each(gate))
                                 : (struct ratio){NAN, NAN, NAN};
        double figures[VARIANT_FIGURES] = {center.median,  center.spread, center.min, center.max,
                                           ratio.estimate, ratio.low,     ratio.high};
        for (int i = 0; i < VARIANT_FIGURES; i++)
            verdict.figures[metric][i] = isfinite(figures[i]) ? figures[i] : NAN;
        verdict.regressed_in[metric] = gate->judges[metric] && ratio.low > 1 + gate->percent / 100;
        verdict.regressed |= verdict.regressed_in[metric];
    }
    return verdict;
}
