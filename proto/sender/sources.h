/* Finds the declared metrics in what the kernel gives, by their rows in metrics.h. No I/O. */
#ifndef PROTO_SENDER_SOURCES_H
#define PROTO_SENDER_SOURCES_H

#include <sys/resource.h>

#include "proto/frames/metrics.h"
#include "proto/sender/parse.h"

enum metric_source {
    FROM_IO,      /* /proc/PID/io, which includes the children waited for */
    FROM_STATUS,  /* /proc/PID/status */
    FROM_THREADS, /* each /proc/PID/task/TID/status, which goes with its thread */
    FROM_STAT,
    FROM_STAT_CHILDREN, /* the same line's figure for the children waited for */
    FROM_RUSAGE,
};

/* The bits of the metrics that a source has. */
uint64_t sources_metrics(enum metric_source source);

/* Each sets the values that it finds, and returns their bits. */
uint64_t sources_read_text(enum metric_source source, const char *text,
                           int64_t values[USAGE_FIELDS]);
uint64_t sources_read_stat(enum metric_source source, const struct stat_line *line,
                           int64_t values[USAGE_FIELDS]);
/* With user and system time. */
uint64_t sources_read_rusage(const struct rusage *usage, int64_t values[USAGE_FIELDS]);

#endif
