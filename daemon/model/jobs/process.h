/* A process of a job, with the streams that report on it. */
#ifndef MODEL_JOBS_PROCESS_H
#define MODEL_JOBS_PROCESS_H

#include "daemon/model/events/durations.h"
#include "daemon/model/jobs/parts/command.h"
#include "daemon/model/jobs/parts/event_figures.h"
#include "daemon/model/jobs/parts/life.h"
#include "daemon/model/jobs/parts/tasks.h"
#include "daemon/model/jobs/stream.h"
#include "daemon/model/timeline/phases.h"
#include "daemon/model/timeline/region_bins.h"

enum { PROCESS_MAX_STREAMS = 256, PROCESS_ALIASES = 2 };

/* Throughout the model, namespace 0 is the daemon's own. */
struct scoped_pid {
    uint32_t pid, pid_namespace;
};

/* All zero unless some client is in another pid namespace than the daemon. */
struct process_scopes {
    uint32_t of_pid, of_parent_pid;
    /* The daemon, an observer and the process itself may each know it by another pid. */
    struct scoped_pid aliases[PROCESS_ALIASES];
    bool listed_twice; /* its observer knows it by a pid that it has not told */
};

struct process {
    struct job *job;
    struct model *model;
    uint64_t index;           /* unique in the job */
    uint32_t pid, parent_pid; /* pid 0: the sum of ended processes past the job's limit */
    uint64_t start_ticks, parent_start_ticks;
    struct process_scopes scopes;
    int32_t rank; /* -1: none */
    char *name;
    struct command command;
    struct tasks tasks;
    struct life life;
    uint64_t folded; /* how many processes that sum stands for */
    bool nested;     /* another process of the job started it */

    /* The index, plus one, of the root of the observed tree that it is in; or 0. The tree's usage
     * then counts towards the job, and the process's own does not. */
    uint64_t observer;
    bool left_tree; /* it was in one, whose observer has gone */
    /* Of a root: its tree's last stall. The end is 0 while that lasts. */
    int64_t stalled_ms, resumed_ms;

    struct stream **streams; /* oldest first */
    size_t stream_count;

    struct series *busy[SOURCE_COUNT]; /* each may be NULL */
    uint64_t busy_ns[SOURCE_COUNT];
    int64_t sorted_cpu_ns; /* up to which mixture.c has accounted for it; 0: it has not begun */
    struct region_bins region_bins;
    struct events events;
    struct durations durations;
    struct event_figures *figures;     /* what a kept report has in their place; else NULL */
    char *stat_names[FRAME_MAX_STATS]; /* of event field EVENT_FIRST_STAT + index */
    size_t stat_count;
    struct phases phases;
    struct usage usage;
    struct reading latest; /* from usage, events and phases; cpu_ns is the process's total */
    int64_t last_event_ms; /* when one last arrived; 0: never */

    bool changed; /* since the last save */
};

/* Empty shells, for the model to fill and a save to be loaded into. */
struct process *process_create(void);
struct stream *process_add_stream(struct process *process);
void process_destroy(struct process *process);

extern const struct part_row process_parts[];

/* The stream with the process's present threads, or NULL. An exec leaves others behind. */
const struct stream *process_own_stream(const struct process *process);

bool process_is_root(const struct process *process);

bool process_has_regions(const struct process *process);

/* Updates its bins, regions, stacks and event counts from its boards. */
void process_refresh(const struct process *process, enum refresh_depth depth);

/* Without its children's; or UNMEASURED. */
int64_t process_cpu_ns(const struct process *process);

/* Of the threads that an observer has seen and that entered no region, if others did. */
int64_t process_cpu_outside_boards_ns(const struct process *process);

/* Returns 0, or -EAGAIN as events.h does. Those of a kept report are fitted from the default. */
int process_figures(struct process *process, uint64_t fit_from, struct event_figures *out);

/* The `now` for phases_get. */
struct reading process_reading(const struct process *process, int64_t now_ms);

#endif
