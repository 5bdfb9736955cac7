/* Which bins answer a request for utilization. */
#ifndef MODEL_JOBS_QUERIES_SUMMARY_H
#define MODEL_JOBS_QUERIES_SUMMARY_H

#include "daemon/model/jobs/model.h"

enum { SUMMARY_DEFAULT_BINS = 1000, SUMMARY_MAX_BINS = 100000 };

#define SUMMARY_UNSET INT64_MIN
/* No time or width in a request is further from zero than this: about 30,000 years. */
#define SUMMARY_MAX_MS INT64_C(1000000000000000)

struct summary_request {
    int64_t since_ms, until_ms; /* of the timeline, or SUMMARY_UNSET */
    int64_t bin_ms;             /* the least width; 0: as stored */
    size_t
        points; /* the most bins, covering the range, by default the whole life; 0: no such wish */
    unsigned source;  /* enum frame_source or SOURCE_AUTO */
    int64_t first_ms; /* no bin may begin before this; 0: any may */
    bool by_region;   /* bins that the series of regions have too */
};

static inline const struct region_bins *summary_region_bins(const struct job *job,
                                                            const struct process *process)
{
    return process ? &process->region_bins : &job->region_bins;
}

struct summary {
    /* For series_read. NULL: the source has no data, and every bin is null. */
    const struct series *series;
    int64_t start_ms, next_ms, bin_ms;
    size_t count;
    int64_t first_ms; /* nothing earlier may be served */
    int64_t ready_ms; /* nothing later could have been served */
    unsigned source;  /* SOURCE_AUTO only for a sum over processes that use different ones */
    bool ended;
    uint64_t late_ns;
};

/* `job` may be the sum over all jobs, and `process` NULL for the whole job. */
void summary_plan(struct job *job, const struct process *process,
                  const struct summary_request *request, int64_t now_ms, struct summary *out);

/* As series_require, for what a plan reads; `regions` may be NULL. */
int summary_require(const struct summary *summary, const struct region_bins *regions);

/* A thread, or (with stream and thread NULL) the cpu source of a process that reports no threads.
 */
struct row {
    const struct process *process;
    const struct stream *stream;
    const struct thread *thread;
    const struct series *busy; /* may be NULL */
};

/* Returns a malloc'ed list of the rows of a process, or of the job if that is NULL. */
struct row *summary_rows(const struct job *job, const struct process *process, size_t *count);

/* Plans bins that series_read can give for each of those rows. Needs `points`. */
void summary_plan_threads(const struct job *job, const struct process *process,
                          const struct row *rows, size_t count,
                          const struct summary_request *request, struct summary *out);

/* The most threads alive in any of the bins, or just before them if there are none. */
uint64_t summary_threads(const struct summary *summary, const struct bin *bins);

/* 0 to 200, or 255 if no thread was alive. */
static inline uint8_t bin_uchar(struct bin bin)
{
    if (bin.alive_ns == 0)
        return 255;
    if (bin.busy_ns >= bin.alive_ns)
        return 200;
    return (uint8_t)((unsigned __int128)bin.busy_ns * 200 / bin.alive_ns);
}

#endif
