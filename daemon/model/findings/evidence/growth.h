/* Judging from a straight-line fit whether memory grows, by event or over time. */
#ifndef MODEL_FINDINGS_EVIDENCE_GROWTH_H
#define MODEL_FINDINGS_EVIDENCE_GROWTH_H

#include "daemon/model/jobs/parts/event_figures.h"
#include "daemon/model/metrics/usage.h"

enum { GROWTH_FIRST_EVENT = EVENTS_LEAK_FROM, GROWTH_LEAST_POINTS = 10, GROWTH_LEAST_S = 10 };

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

/* The axis is event numbers, places or seconds; memory is in kB. */
struct growth {
    enum growth_verdict verdict;
    struct fit fit;
    double first, last;                    /* on the axis */
    double rise_kb;                        /* of the line, from first to last */
    double jump_kb, jump_at, next_jump_kb; /* the two largest rises within the fit; 0: none */
    const struct jump *jump;               /* the largest, among the figures' own; or NULL */
    double jump_share;                     /* of the slope, for GROWTH_JUMP; else NaN */
    bool rest_rises;                       /* apart from that jump */
    bool jump_stands_out;                  /* under another verdict */
};

/* The figures' fits start at event `fit_from`. */
struct growth growth_by_event(const struct event_figures *figures, uint64_t fit_from);

/* In seconds since the first sample, less the first fifth, which is taken as start-up. */
struct growth growth_by_time(const struct usage *usage, enum usage_field field);

/* The rise of rss in kB a second over the later half of the samples; 0 unless it is sure. */
double growth_lately(const struct usage *usage);

/* Whether the line rises beyond doubt, however little. */
bool growth_is_sure(const struct fit *fit);

/* Whether address space, swap or a stat rises in a way that rss does not explain. */
bool growth_of_other(const struct growth *of_rss, const struct event_figures *figures,
                     unsigned field);

/* Whether a rise is more than an allocator's step, or a steady leak's. It is on the axis. */
bool growth_is_jump(const struct growth *growth, const struct jump *jump);

#endif
