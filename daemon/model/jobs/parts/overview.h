/* The figures of a job that take all of its processes to work out. A kept report holds them, so
 * they stay exact when its processes are folded, and they add up across nodes. */
#ifndef MODEL_JOBS_PARTS_OVERVIEW_H
#define MODEL_JOBS_PARTS_OVERVIEW_H

#include "common/intern.h"
#include "daemon/model/calltree/region.h"

/* Beside enum frame_source: each process's regions if it has any, else its cpu. */
enum { SOURCE_AUTO = SOURCE_COUNT };

/* A process, which the job need no longer list. */
struct who {
    uint32_t pid;
    int32_t rank;     /* -1: none */
    const char *host; /* its node's, where that needs saying; else NULL */
};

/* How time is spread over ranks, or over processes. It starts zeroed. */
struct spread {
    size_t count;
    uint64_t total_ns;
    struct extreme {
        uint64_t total_ns;
        struct who who; /* for a rank, its busiest process */
        bool is_sum;    /* of folded processes, which is an extreme only for want of another */
    } least, most;
    bool may_spin; /* some of it is CPU time, in which waiting may look like work */
};

void spread_add(struct spread *spread, struct spread more);

/* NaN if it is empty. */
double spread_mean_ns(const struct spread *spread);

enum { QUANTILES = 3 };

extern const struct quantile {
    const char *key;
    double share;
} quantiles[QUANTILES];

struct region_figures {
    struct region region;
    /* A report without sections has no histogram, only these. NaN once it is merged. */
    bool has_stated_quantiles;
    double stated_ns[QUANTILES];
    struct spread users; /* the processes that entered it */
};

struct region_list {
    struct region_figures *rows; /* once sorted: by region_self_ns, most first, then by name */
    size_t count;
    uint64_t errors;
    struct intern places; /* of the rows, until they are sorted */
};

/* These two are for a list that is yet to be sorted. The first makes a row if there is none. */
struct region_figures *region_list_row(struct region_list *list, const char *name);
void region_list_merge(struct region_list *list, const struct region_list *more);

void region_list_sort(struct region_list *list);
void region_list_free(struct region_list *list);

struct overview {
    int64_t seen_ms;                             /* when it was measured */
    int64_t observed_ms;                         /* the lives of its observed trees, summed */
    uint32_t source;                             /* as job_source */
    int64_t cpu_ns, busy_ns, peak[USAGE_FIELDS]; /* or UNMEASURED */
    double limit_in_s;     /* until the memory limit is reached; NaN if that is not in sight */
    struct spread balance; /* busy time by rank */
    struct region_list regions;
};

/* Nothing in it is measured. */
struct overview *overview_create(void);

/* Of a pointer to an overview, which may be NULL. Sort the regions after the last merge. */
extern const struct part overview_part;

#endif
