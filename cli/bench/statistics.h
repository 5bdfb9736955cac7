/* Estimates from repeated runs. No I/O; docs/bench.md gives the reasons for each choice. */
#ifndef CLI_BENCH_STATISTICS_H
#define CLI_BENCH_STATISTICS_H

enum { RUNS_MOST = 10000 };

struct center {
    double median, spread, min, max; /* the spread is the median absolute deviation */
};

struct ratio {
    double estimate, low, high;
};

/* Of 1 to RUNS_MOST values. All NAN if any value is. */
struct center statistics_center(const double *values, int count);

/* How many times `base` the values are, pair by pair: the 20% trimmed mean of the logarithms, with
 * an interval that misses the truth with the chance `risk`. One pair gives no interval (NAN), and
 * a value that is not positive gives no estimate either. The values come in steps of `grain`, so
 * pairs that agree exactly still leave some doubt. */
struct ratio statistics_ratio(const double *values, const double *base, int count, double grain,
                              double risk);

/* The size that Student's t exceeds, to either side, with the chance `risk`. */
double statistics_critical_t(double risk, int degrees);

/* Replaces the order of the round before with this round's. An even round is shuffled, and an odd
 * one mirrors it, so that of any two variants each goes first equally often. */
void statistics_order(int *order, int count, int round, unsigned short random[3]);

#endif
