/* The text of prmon's table and summary, from samples. No I/O and no clock. */
#ifndef CLI_EXPORT_PRMON_TEXT_H
#define CLI_EXPORT_PRMON_TEXT_H

#include <cJSON.h>

#include "proto/sender/sample.h"

/* Set start_ns, and last.time_ns to when measuring began. Zero the rest. */
struct prmon_values {
    int64_t start_ns;
    struct sample last; /* a value that was not measured is the one before */
    int64_t peak[USAGE_FIELDS];
    double weighted[USAGE_FIELDS], weight[USAGE_FIELDS];
};

/* Of a sample with no process, only the totals count. */
void prmon_take(struct prmon_values *values, const struct sample *sample);

/* With its newline. */
struct prmon_line {
    char text[512];
};
struct prmon_line prmon_heading(void);
struct prmon_line prmon_row(const struct prmon_values *values, int64_t unix_s);

/* `hardware` may be NULL. The caller frees the result, which is NULL without memory. */
char *prmon_summary(const struct prmon_values *values, cJSON *hardware);

#endif
