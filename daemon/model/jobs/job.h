/* A job, with its processes. Times are milliseconds of the timeline. Every name is valid UTF-8. */
#ifndef MODEL_JOBS_JOB_H
#define MODEL_JOBS_JOB_H

#include "daemon/model/calltree/calltree.h"
#include "daemon/model/jobs/parts/clues.h"
#include "daemon/model/jobs/parts/diagnostics.h"
#include "daemon/model/jobs/parts/losses.h"
#include "daemon/model/jobs/parts/memos.h"
#include "daemon/model/jobs/parts/overview.h"
#include "daemon/model/jobs/parts/places.h"
#include "daemon/model/jobs/parts/request.h"
#include "daemon/model/jobs/parts/sightings.h"
#include "daemon/model/jobs/process.h"
#include "daemon/model/timeline/annotations.h"

enum { JOB_SCRAPED_COUNTERS = 6 };

/* As struct frame_cgroup. */
struct cgroup {
    int64_t limit_kb, used_kb, oom_kills;
};

/* The CPU time that a job's SOURCE_AUTO holds beside its regions; see mixture.h. */
struct mixture {
    int64_t plain_ns;
    int64_t owed_ns; /* of processes with regions, and yet to be taken out of an observer's bins */
};

/* What lists of jobs show. */
struct job_info {
    uint64_t id; /* 0 for a job of several nodes */
    uint32_t uid;
    char *name, *user, *host;
    char *key; /* NULL: none */
    struct life life;
};

enum job_label { LABEL_NAME, LABEL_KEY, JOB_LABELS };

struct job {
    struct model *model;
    struct job_info info;

    struct process **processes; /* in order of joining */
    size_t process_count, running;
    uint64_t next_process_index;
    bool forked;    /* a child may yet join */
    bool is_sealed; /* it has ended, and nothing may join it; not saved */
    /* It is one run's, on one node: other jobs may have its key, and nothing joins it by that. */
    bool alone;
    uint8_t family[FRAME_ID_BYTES]; /* that run's; else zeros */

    /* NULL until that source has data. A job has SOURCE_AUTO only beside both of the others. */
    struct series *busy[SOURCE_COUNT + 1];
    /* What those have gained since the job was last stored, and so is not in the stored sum. */
    struct series *unsaved_busy[SOURCE_COUNT + 1];
    bool has_regions;
    int64_t ready_ms;  /* bins before this may be served; see job_advance */
    uint64_t advances; /* the model's, when that was last set */
    uint64_t late_ns;  /* busy time that came after its bin was ready */
    uint64_t busy_ns[SOURCE_COUNT];
    struct mixture mixture;

    struct usage usage; /* summed over processes */
    struct annotations annotations;
    struct diagnostics diagnostics;
    struct losses losses;
    struct cgroup cgroup;
    int64_t throttled_ns; /* by its cgroup's quota; or UNMEASURED */
    struct job_request request;
    struct clues clues;
    struct calltree calltree;
    /* As in region_tree.h: of the processes that were folded; in a kept report, of all. */
    struct calltree paths;
    struct region_bins region_bins;
    struct places places;
    uint64_t held_spans; /* of the processes that have ended */
    struct sightings sightings;
    struct memos memos;
    uint64_t whole_events; /* at least as many as are kept in full */
    uint64_t names;        /* regions and threads, which count against its user while it runs */

    /* Only a job from kept reports has these. One with nodes borrows their processes and names. */
    struct overview *overview;
    struct job **nodes;
    size_t node_count;
    bool is_among_nodes; /* it is one of several, so what comes from it needs its host */

    /* The most that scrapers have been told of each counter in scrape.h. Not saved. */
    double scraped[JOB_SCRAPED_COUNTERS];

    bool changed;                   /* since the last save */
    bool urgent;                    /* someone waits for that save */
    struct bytes removed_processes; /* indexes whose chunks the store should forget */
    void *stored;                   /* the store's own, from malloc */
    struct job *prev, *next;
    struct {
        struct job *prev, *next;
    } same_name[JOB_LABELS];
};

/* Empty shells, for the model to fill and a save to be loaded into. */
struct job *job_create(struct model *model);
struct process *job_add_process(struct job *job);
void job_destroy(struct job *job);

/* Appends to `out`, and marks everything as saved. A whole save, followed in order by each later
 * save of changes, restores a job. The chunks of its events and its job_info travel apart. */
void job_save(struct job *job, enum save_scope scope, struct bytes *out);
void job_save_paced(struct job *job, enum save_scope scope, struct pace pace, struct bytes *out);

/* Applies one save. Returns 0, or -EBADMSG and then the job is fit only for job_destroy. */
int job_load(struct job *job, struct reader in);
int job_load_sections(struct job *job, struct loading *loading);

/* After the last load: what the rest of the model takes for granted, and no single part can check.
 */
bool job_is_whole(const struct job *job);

/* Takes out the processes that a save lists as gone, and has `load` read each that it holds. */
void job_load_processes(struct job *job, struct loading *loading,
                        void (*load)(struct process *process, struct loading *loading));

extern const struct part_row job_parts[];

/* What SOURCE_AUTO means for this job: an enum frame_source, or itself if the job mixes them. */
unsigned job_source(const struct job *job);
enum frame_source process_source(const struct process *process);

/* In that source, or UNMEASURED. */
int64_t job_busy_ns(const struct job *job);
int64_t process_busy_ns(const struct process *process);

/* Or UNMEASURED. */
int64_t job_cpu_ns(const struct job *job);

/* The end of the job's life or of a process's. Until then it is the present, or the time at which
 * a kept report last saw the job. So replies about what has ended never change. */
int64_t job_until(const struct job *job, const struct life *life, int64_t now_ms);
int64_t job_wall_ms(const struct job *job, int64_t now_ms);

struct who process_who(const struct process *process);

/* The place in job->processes of the process with an index, or process_count. */
size_t job_find_process(const struct job *job, uint64_t index);
/* The newest that an observer in a namespace knows by a pid, or NULL. */
struct process *job_process_with_pid(const struct job *job, struct scoped_pid pid);
void job_remove_process(struct job *job, size_t place);

void job_info_free(struct job_info *info);

/* All of a job's series, up to a NULL; for the caller to free. */
struct series **job_list_series(const struct job *job);

/* The store treats a process's events and their durations alike, as two tables. */
static inline size_t job_table_count(const struct job *job)
{
    return 2 * job->process_count;
}

static inline struct process *job_table_owner(const struct job *job, size_t table)
{
    return job->processes[table / 2];
}

static inline struct events *job_table(const struct job *job, size_t table)
{
    struct process *process = job_table_owner(job, table);
    return table % 2 ? &process->durations.table : &process->events;
}

/* Unlike its number, this stays the same. */
static inline int64_t job_table_key(const struct job *job, size_t table)
{
    uint64_t index = job_table_owner(job, table)->index;
    return (int64_t)(table % 2 ? ~index : index);
}

/* By its key; or NULL. */
struct events *job_find_table(const struct job *job, int64_t key);

static inline void process_touch(struct process *process)
{
    process->changed = true;
    process->job->changed = true;
}

#endif
