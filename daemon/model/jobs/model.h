/* The jobs that are in memory, and what they count against their users' limits.
 * The model does no I/O and reads no clock: the time is always an argument. */
#ifndef MODEL_JOBS_MODEL_H
#define MODEL_JOBS_MODEL_H

#include "daemon/model/jobs/counters.h"
#include "daemon/model/jobs/job.h"
#include "daemon/model/jobs/view.h"
#include "daemon/model/pace.h"

enum {
    /* Bins wait this long for a thread that has read the clock but not yet published its call. */
    MODEL_MARGIN_MS = 10,
    /* And at most this long for a silent source: two seconds, less time to notice. */
    MODEL_PATIENCE_MS = 1850,
    /* For this long a job that has ended can still be joined: by a late rank, or a slow fork. */
    MODEL_REJOIN_MS = 60000,
};

struct model {
    struct limits limits;
    struct counters counters;
    char *host;
    uint32_t pid_namespace; /* the daemon's, as clients name it */
    int64_t offset_ms;      /* the timeline minus CLOCK_MONOTONIC */
    uint64_t next_job_id;
    struct view unguarded; /* what no token guards, and so every user may see; its uid is unused */

    struct job *running; /* utlist lists, by prev and next */
    struct job *ended;   /* those that are still in memory */
    size_t job_count, running_jobs, running_processes;
    size_t by_switches, by_polling; /* the running jobs whose cpu source is measured so */
    struct bytes urgent_ids;        /* of the jobs that are urgent, until the store takes them */

    /* The sum over all jobs: id 0, no processes. Its start_ms is 0 until the first job. */
    struct job *all;
    struct bin_sum *queued;             /* not yet in its series */
    int64_t auto_used_ms[SOURCE_COUNT]; /* how far each source has fed its SOURCE_AUTO */

    struct stream *awaited; /* those of running processes that have been open; a utlist list */
    int64_t advanced_ms;
    uint64_t advances;

    /* Of jobs that have lately left memory, oldest first, encoded by scrape.c. */
    struct bytes kept_values;
    size_t kept_value_count;

    struct identity_entry *identities;
    struct intern uids; /* their numbers are the places of the accounts */
    struct account *accounts;
    struct refusal *refusals; /* oldest first */
    size_t refusal_count;
    struct farewells {
        struct intern streams;
        uint64_t *sequences; /* by their numbers */
    } farewells;

    struct pace pace; /* of work between jobs */

    /* Many boards are seldom scanned unless somebody asks. So past `due_ms`, a question first has
     * that done, straight from the loop. */
    struct {
        int64_t due_ms; /* 0: there are none */
        void (*run)(void *context);
        void *context;
    } scan;
};

static inline struct pace job_pace(const struct job *job)
{
    struct pace pace = job->model ? job->model->pace : NO_PACE;
    pace.at_work = job;
    return pace;
}

static inline void job_give_way(const struct job *job)
{
    pace_give_way(job_pace(job));
}

static inline bool model_is_stale(const struct model *model, int64_t now_ms)
{
    return model->scan.due_ms && now_ms > model->scan.due_ms;
}

static inline void model_freshen(const struct model *model, int64_t now_ms)
{
    if (model_is_stale(model, now_ms))
        model->scan.run(model->scan.context);
}

struct model *model_create(const struct limits *limits, const char *host);
/* Once it has no jobs. */
void model_free(struct model *model);

static inline int64_t model_timeline_ms(const struct model *model, int64_t monotonic_ns)
{
    return monotonic_ns / NS_PER_MS - (monotonic_ns % NS_PER_MS < 0) + model->offset_ms;
}

/* The timeline has moved to `now_ms`, with no job running. The ended ones are over for good, since
 * one that was joined again would gain or lose that time. */
void model_jump(struct model *model, int64_t now_ms);
/* Empties the sum over all jobs. */
void model_restart_sum(struct model *model);

/* Whether a user may have one more running process. */
bool model_has_room(struct model *model, uint32_t uid);

/* Counts one more (1) or one fewer (-1) running job, or running process of that job. */
void model_count_job(struct job *job, int change);
void model_count_process(struct job *job, int change);

/* Counts regions, threads or parts of profiles against the job's user. False past the limit. */
bool model_take_names(struct job *job, size_t count);
void model_return_names(struct job *job, size_t count);
/* How many more could be taken. */
size_t model_spare_names(struct job *job);

/* Counts a loss, for /status and for the job's own report. */
void job_lose(struct job *job, enum loss kind, uint64_t count);
/* The same where the job may not be known, and is then NULL. */
void model_lose(struct model *model, struct job *job, enum loss kind, uint64_t count);

/* As diagnostics_set, within what a client may have; counts a refusal. */
void model_set_notice(struct job *job, const char *topic, const char *message);

/* Has the next commit take the job. */
void model_urge(struct job *job);

#endif
