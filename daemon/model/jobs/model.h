/* The jobs that are in memory, and how processes join and leave them.
 * The model does no I/O and reads no clock: the time is always an argument. */
#ifndef MODEL_JOBS_MODEL_H
#define MODEL_JOBS_MODEL_H

#include "daemon/model/jobs/counters.h"
#include "daemon/model/jobs/job.h"

enum {
    /* Bins wait this long for a thread that has read the clock but not yet published its call. */
    MODEL_MARGIN_MS = 10,
    /* And at most this long for a silent source: two seconds, less time to notice. */
    MODEL_PATIENCE_MS = 1850,
    /* For this long a job that has ended can still be joined: by a late rank, or a slow fork. */
    MODEL_REJOIN_MS = 60000,
    MODEL_MAX_STREAMS = 256, /* of one process */
};

struct model {
    struct limits limits;
    struct counters counters;
    char *host;
    int64_t offset_ms; /* the timeline minus CLOCK_MONOTONIC */
    uint64_t next_job_id;

    struct job *running; /* utlist lists, by prev and next */
    struct job *ended;   /* those that are still in memory */
    size_t job_count, running_jobs, running_processes;
    size_t by_switches, by_polling; /* the running jobs whose cpu source is measured so */
    struct bytes urgent_ids;        /* of the jobs that are urgent, until the store takes them */

    /* The sum over all jobs: id 0, no processes. Its start_ms is 0 until the first job. */
    struct job *all;
    int64_t auto_used_ms[SOURCE_COUNT]; /* how far each source has fed its SOURCE_AUTO */

    struct stream *awaited; /* those of running processes that have been open; a utlist list */
    int64_t advanced_ms;
    uint64_t advances;
    uint64_t rested_job_id; /* next_job_id at the last model_rest */

    /* Of jobs that have lately left memory, oldest first, encoded by tally.c. */
    struct bytes tallies;
    size_t tallies_start, tally_count; /* the bytes before that start are spent */

    struct claim *claims;
    struct labelled *labelled[JOB_LABELS];
    struct account *accounts;
};

/* Who a new stream says it is. */
struct introduction {
    uint32_t uid, peer_pid;
    const char *user;
    const struct frame_hello *hello;
    const char *job_name, *job_key, *process_name; /* clean text; may be empty */
};

struct model *model_create(const struct limits *limits, const char *host);
void model_destroy(struct model *model);

/* Brings what outlives the jobs into few pages. No job may run, and the sum must have been saved.
 */
void model_rest(struct model *model, int64_t now_ms);

static inline int64_t model_timeline_ms(const struct model *model, int64_t monotonic_ns)
{
    return monotonic_ns / NS_PER_MS - (monotonic_ns % NS_PER_MS < 0) + model->offset_ms;
}

/* Finds the stream, or makes it in the process and job where it belongs. Returns 0, -EUSERS past a
 * limit, or -ESRCH if its process has ended. */
int model_join(struct model *model, const struct introduction *who, int64_t now_ms,
               struct stream **out);

/* Finds or makes a process that an observer has seen in its tree. NULL past a limit. */
struct process *model_observe(struct stream *observer, const struct frame_process *seen,
                              const char *name, int64_t now_ms);

/* A process of the observer's job, or NULL. */
struct process *model_observed(const struct stream *observer, uint32_t pid, uint64_t start_ticks);

/* The observer is gone. Processes that only it knew of end; the rest count for themselves. */
void model_end_observer(struct stream *observer, const struct life *ending);

/* Ends a process, and with the last one its job. `ending` has all but start_ms. */
void model_end_process(struct process *process, const struct life *ending);

/* What has no fixed size counts as a name for each this many bytes, which is about one's cost. */
enum { BYTES_PER_NAME = 128 };

/* Counts regions, threads or parts of profiles against the job's user. False past the limit. */
bool model_take_names(struct job *job, size_t count);
void model_return_names(struct job *job, size_t count);

/* As notices_set. */
bool model_set_notice(struct job *job, const char *topic, const char *message);

/* As model_advance, but no more bins of the sum over all jobs become ready. */
void model_advance_jobs(struct model *model, int64_t now_ms);

/* Has the next commit take the job. */
void model_urge(struct job *job);

/* Takes in a restored job, running or ended. */
void model_adopt(struct model *model, struct job *job);

/* Takes an ended job out and destroys it. */
void model_forget(struct model *model, struct job *job);

/* A job in memory, or NULL. */
struct job *model_find(const struct model *model, uint64_t id);

#endif
