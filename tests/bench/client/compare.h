/* Times a subject against a baseline in one run. */
#ifndef BENCH_COMPARE_H
#define BENCH_COMPARE_H

/* Does the operation `count` times. */
typedef void workload(unsigned count);

/* The least that timing a span can cost. */
workload two_timestamps;

struct comparison {
    double subject_ns, baseline_ns; /* of one operation */
};

/* Alternates short rounds and keeps each side's best, which other load on the machine cannot
 * improve. A round must be long enough to hold its share of any periodic work. */
struct comparison compare(workload *subject, workload *baseline, unsigned count, unsigned rounds);

/* Keeps each side's best in `best`, which starts zeroed. */
void compare_keep_best(struct comparison *best, struct comparison pass);

/* Prints one line of JSON. */
void compare_print(const char *name, struct comparison result);

/* Unless MILLIMON_SOCKET names a daemon, keeps the library away from any that is running. */
void compare_isolate(void);

#endif
