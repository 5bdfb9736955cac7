/* Judging from a straight-line fit whether resident memory grows. */
#ifndef CLI_REPORT_GROWTH_H
#define CLI_REPORT_GROWTH_H

#include "cli/json.h"

enum { GROWTH_FIRST_EVENT = 25, GROWTH_LEAST_POINTS = 10, GROWTH_LEAST_S = 10 };

/* By how much they deserve attention. */
enum growth_verdict {
    GROWTH_UNKNOWN, /* too few points */
    GROWTH_NONE,    /* within three standard errors of flat, or falling */
    GROWTH_SLIGHT,  /* no more in all than an allocator's own steps */
    GROWTH_STOPPED, /* flat in the later half; only over time */
    GROWTH_JUMP,    /* one rise explains most of the slope */
    GROWTH_UNEVEN,
    GROWTH_STEADY,
};

/* The axis is event numbers or seconds; memory is in kB. */
struct growth {
    enum growth_verdict verdict;
    double slope, standard_error, points;
    double first, last;                    /* on the axis */
    double jump_kb, jump_at, next_jump_kb; /* the two largest rises within the fit */
    double jump_share;                     /* of the slope */
    const cJSON *jump;                     /* its entry in /report, for events */
};

/* From a process of /report. */
struct growth growth_by_event(const cJSON *process);

/* From /usage, less the first fifth of the time, which is taken as start-up. */
struct growth growth_by_time(const cJSON *usage);

#endif
