/* Jobs, their processes, the streams that report on those, and their threads.
 * Times are milliseconds of the timeline. Every name is valid UTF-8. */
#ifndef MODEL_JOBS_JOB_H
#define MODEL_JOBS_JOB_H

#include "daemon/model/calltree/region.h"
#include "daemon/model/calltree/stacks.h"
#include "daemon/model/events/events.h"
#include "daemon/model/jobs/diagnostics.h"
#include "daemon/model/jobs/memos.h"
#include "daemon/model/metrics/usage.h"
#include "daemon/model/timeline/annotations.h"
#include "daemon/model/timeline/phases.h"
#include "daemon/model/timeline/queued_bins.h"

/* From best to worst. */
enum state { STATE_RUNNING, STATE_FINISHED, STATE_VANISHED, STATE_KILLED };

/* Each job's regions if it has any, else its cpu. */
enum { SOURCE_AUTO = SOURCE_COUNT };

enum { JOB_SCRAPED_COUNTERS = 5 };

struct life {
    enum state state;
    int64_t start_ms, end_ms; /* end_ms means nothing while running */
    int exit_code; /* or UNMEASURED; or EXIT_UNWATCHED, if only its record has finished */
    int signal;    /* or 0 */
};

/* How far a board has been read, and what its stopwatches have been credited with. */
struct board_cursor {
    int64_t through_ms;
    int64_t busy_ns, alive_ns;
};

struct thread {
    uint32_t tid;
    char *name; /* may be NULL */
    bool alive;
    uint16_t *stack; /* open regions, outermost first: indexes for stream_region_name */
    size_t depth;
    struct series *busy; /* may be NULL */
    struct board_cursor cursor;
};

/* Each includes those before it. */
enum refresh_depth { REFRESH_BINS, REFRESH_TOTALS, REFRESH_HISTOGRAMS };

/* One client's run of frames, across reconnections. An exec starts another in the same process. */
struct stream {
    /* Every scan uses these, so they stand together. */
    struct model *model;
    struct stream *prev, *next; /* in model->awaited, unless prev is NULL */
    bool open;                  /* more may come, so bins wait for it */
    bool detached;    /* but not while its socket is closed, which is most likely an exec */
    unsigned sources; /* bits of those that bins wait for */
    int64_t reported_ms[SOURCE_COUNT];
    struct thread *threads; /* by the client's index; one with no name and no series is unused */
    struct level_sum *job_levels; /* NULL: its levels reach the job through their queues */

    struct process *process;
    uint8_t id[FRAME_ID_BYTES], family[FRAME_ID_BYTES];
    uint32_t peer_pid;
    uint32_t peer_serial; /* tells that process from a later one with its pid; 0: unknown */

    uint64_t sequence, events; /* where the next numbered frame stands */
    uint64_t saved_sequence;
    uint64_t phase_ordinal;
    uint64_t skipped_events, refused, errors; /* as last read from shared memory */

    bool is_observer;
    int64_t tree[USAGE_FIELDS]; /* an observer's last reading of its whole tree */

    struct region *regions; /* by the client's index */
    size_t region_count;
    size_t thread_count;
    uint8_t stat_fields[FRAME_MAX_STATS]; /* the process's event field for each; 0: undefined */
    bool renamed;                         /* stats, threads or peer, since the last save */

    /* Set by whoever reads this stream's boards. */
    void (*refresh)(struct stream *stream, enum refresh_depth depth);
    void *reader;
};

struct process {
    struct job *job;
    uint64_t index;           /* unique in the job */
    uint32_t pid, parent_pid; /* pid 0: the sum of ended processes past the job's limit */
    uint64_t start_ticks, parent_start_ticks;
    int32_t rank; /* -1: none */
    char *name;
    struct life life;
    uint64_t folded; /* how many processes that sum stands for */
    bool nested;     /* another process of the job started it */

    /* The index, plus one, of the root of the observed tree that it is in; or 0. The tree's usage
     * then counts towards the job, and the process's own does not. */
    uint64_t observer;
    bool left_tree; /* it was in one, whose observer has gone */

    struct stream **streams; /* oldest first */
    size_t stream_count;

    struct series *busy[SOURCE_COUNT]; /* each may be NULL */
    uint64_t busy_ns[SOURCE_COUNT];
    struct events events;
    char *stat_names[FRAME_MAX_STATS]; /* of event field EVENT_FIRST_STAT + index */
    size_t stat_count;
    struct phases phases;
    struct usage usage;
    struct reading latest; /* from usage, events and phases; cpu_ns is the process's total */
    int64_t last_event_ms; /* when one last arrived; 0: never */

    bool changed; /* since the last save */
};

/* As struct frame_cgroup. */
struct cgroup {
    int64_t limit_kb, used_kb, oom_kills;
};

/* What lists of jobs show. */
struct job_info {
    uint64_t id;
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
    bool forked; /* a child may yet join */

    /* NULL until that source has data. Only the sum over all jobs keeps SOURCE_AUTO. */
    struct series *busy[SOURCE_COUNT + 1];
    struct level_sum *levels; /* not yet in the series; NULL until there are many processes */
    bool has_regions;
    int64_t ready_ms;  /* bins before this may be served; see job_advance */
    uint64_t advances; /* the model's, when that was last set */
    uint64_t late_ns;  /* busy time that came after its bin was ready */
    uint64_t busy_ns[SOURCE_COUNT];

    struct usage usage; /* summed over processes */
    struct notes notes;
    struct notices notices;
    struct cgroup cgroup;
    struct stacks stacks;
    struct memos memos;
    uint64_t whole_events; /* at least as many as are kept in full */
    uint64_t names;        /* regions and threads, which count against its user while it runs */

    /* The most that scrapers have been told of each counter in tally.h. Not saved. */
    double scraped[JOB_SCRAPED_COUNTERS];

    bool changed;                   /* since the last save */
    bool urgent;                    /* someone waits for that save */
    struct bytes removed_processes; /* indexes whose chunks the store should forget */
    void *keeper;                   /* the store's own, from malloc */
    struct job *prev, *next;
    struct {
        struct job *prev, *next;
    } namesakes[JOB_LABELS];
};

const char *state_name(enum state state);
const char *stream_region_name(const struct stream *stream, size_t index);

/* The stream with the process's present threads, or NULL. An exec leaves others behind. */
const struct stream *process_own_stream(const struct process *process);

/* Updates bins, regions, stacks and event counts of running processes from their boards. */
void job_refresh(struct job *job, enum refresh_depth depth);
void process_refresh(const struct process *process, enum refresh_depth depth);

/* What SOURCE_AUTO means for this job. */
enum frame_source job_source(const struct job *job);

/* CPU time, or UNMEASURED. A process's is without its children's. */
int64_t process_cpu_ns(const struct process *process);
int64_t job_cpu_ns(const struct job *job);

/* The `now` for phases_get. */
struct reading process_reading(const struct process *process, int64_t now_ms);

/* For a stream that has ended, since its indexes change. Each forked child defines every region of
 * its parent, and most use few. Returns how many went. */
size_t stream_drop_unused_regions(struct stream *stream);

/* Empty shells, for the model to fill and the store to restore into. */
struct job *job_create(struct model *model);
struct process *job_add_process(struct job *job);
struct stream *process_add_stream(struct process *process);
struct region *stream_region(struct stream *stream, size_t index);
void stream_truncate_regions(struct stream *stream, size_t count);
struct thread *stream_thread(struct stream *stream, size_t index);

/* The place in job->processes of the process with an index, or process_count. */
size_t job_find_process(const struct job *job, uint64_t index);
void job_remove_process(struct job *job, size_t place);
void stream_destroy(struct stream *stream);
void job_destroy(struct job *job);
void job_info_copy(struct job_info *to, const struct job_info *from);
void job_info_free(struct job_info *info);

static inline void process_touch(struct process *process)
{
    process->changed = true;
    process->job->changed = true;
}

#endif
