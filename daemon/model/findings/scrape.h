/* A job in a fixed number of figures, for scrapers. An ended job's outlive it for a while, so that
 * every scraper sees the final values. */
#ifndef MODEL_FINDINGS_SCRAPE_H
#define MODEL_FINDINGS_SCRAPE_H

#include "daemon/model/jobs/model.h"

enum { TALLY_REGIONS = 5, TALLY_KEEP_MS = 300000, TALLY_MAX_JOBS = 2000 };

enum tally_figure {
    TALLY_BUSY_S,
    TALLY_CPU_S,
    TALLY_EVENTS,
    TALLY_EVENTS_DROPPED,
    TALLY_OOM_KILLS,
    TALLY_COUNTERS, /* those above never fall; the rest are levels */
    TALLY_LAST_EVENT_S = TALLY_COUNTERS,
    TALLY_START_S,
    TALLY_PROCESSES,
    TALLY_RESIDENT_BYTES,
    TALLY_PEAK_RESIDENT_BYTES,
    TALLY_LEAK_BYTES,
    TALLY_LEAK_ERROR_BYTES,
    TALLY_LIMIT_BYTES,
    TALLY_TO_LIMIT_S,
    TALLY_RANKS,
    TALLY_SLOWEST_BUSY_S,
    TALLY_EXIT_CODE,
    TALLY_FIGURES,
};

struct tally {
    uint64_t id;
    uint32_t uid;
    enum state state;
    int64_t end_ms; /* INT64_MAX while it runs */
    char *name, *user;
    char *key;                    /* never NULL: the id stands in for it */
    double figure[TALLY_FIGURES]; /* NaN: not measured */
    struct {
        char *name; /* NULL past the last */
        double self_s, calls;
    } regions[TALLY_REGIONS]; /* those with most self time */
};

/* What one scrape shows. No two tallies have the same name, key and user. */
struct tally_page {
    struct tally **tallies; /* at most TALLY_MAX_JOBS */
    size_t count, omitted;
};

/* Of the running and lately ended jobs of one user, or of all if `uid` is NULL. */
void tally_page_build(struct tally_page *page, struct model *model, const uint32_t *uid,
                      int64_t now_ms);
void tally_page_free(struct tally_page *page);

/* Keeps the tally of a job that is about to leave memory, if it ended lately. */
void tallies_keep(struct job *job, int64_t now_ms);

/* Drops kept tallies that are too old, and frees the room that the rest do not need. */
void tallies_shrink(struct model *model, int64_t now_ms);

#endif
