/* Judging from a straight-line fit whether resident memory grows. The daemon does so by event, and
 * the command over time. */
#ifndef MODEL_FINDINGS_GROWTH_H
#define MODEL_FINDINGS_GROWTH_H

#include <stdbool.h>

#include "daemon/model/events/events.h"

enum { GROWTH_FIRST_EVENT = EVENTS_LEAK_FROM, GROWTH_LEAST_POINTS = 10 };

/* By how much they deserve attention. */
enum growth_verdict {
    GROWTH_UNKNOWN, /* too few points */
    GROWTH_NONE,    /* within three standard errors of flat, or falling */
    GROWTH_SLIGHT,  /* no more in all than an allocator's own steps */
    GROWTH_STOPPED, /* flat in the later half; only over time */
    GROWTH_JUMP,    /* one rise explains most of the slope */
    GROWTH_UNEVEN,
    GROWTH_STEADY,
    GROWTH_VERDICTS,
};

/* As /report spells them. */
extern const char *const growth_names[GROWTH_VERDICTS];

/* The axis is event numbers or seconds; memory is in kB. */
struct growth {
    double slope, standard_error, points;
    double first, last;                    /* on the axis */
    double jump_kb, jump_at, next_jump_kb; /* the two largest rises within the fit; 0 at first */
    /* From growth_judge: */
    enum growth_verdict verdict;
    double rise_kb;    /* of the line, from first to last */
    double jump_share; /* of the slope, for GROWTH_JUMP */
};

/* Whether the line rises beyond doubt, however little. */
bool growth_is_sure(double slope, double standard_error, double points);

/* Takes in a rise between neighbouring points. Returns whether it is the largest so far. */
bool growth_note_rise(struct growth *growth, double rise_kb, double at);

void growth_judge(struct growth *growth);

#endif
