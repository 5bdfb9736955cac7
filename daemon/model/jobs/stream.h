/* A stream, with its regions and threads. */
#ifndef MODEL_JOBS_STREAM_H
#define MODEL_JOBS_STREAM_H

#include "daemon/model/calltree/paths.h"
#include "daemon/model/calltree/region.h"
#include "daemon/model/metrics/usage.h"
#include "daemon/model/timeline/series.h"
#include "daemon/model/timeline/spans.h"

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
    uint64_t next_slice; /* of its board's ring */
    int64_t sliced_ms;   /* before this, slices that the thread has yet to write were worked out */
    struct spans spans;  /* use stream_spans */
};

/* The event that one thread is in. */
struct track {
    uint64_t number;
    int64_t start_ns; /* by CLOCK_MONOTONIC */
    bool is_open;
    bool is_warm; /* the thread has had an earlier one */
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
    size_t region_count;
    struct thread *threads; /* by the client's index; one with no name and no series is unused */

    struct process *process;
    uint8_t id[FRAME_ID_BYTES], family[FRAME_ID_BYTES];
    uint32_t pid_namespace; /* of the pids in its frames */
    uint32_t peer_pid;      /* 0: the daemon cannot see that process */
    /* Each helps to tell it from a later one with its pid; 0: unknown. */
    uint32_t peer_serial;
    uint64_t peer_start_ticks;
    int64_t peer_cpu_ns;

    uint64_t sequence, events; /* where the next numbered frame stands */
    uint64_t saved_sequence;
    uint64_t phase_ordinal;
    uint64_t skipped_events, refused, errors, cut_spans; /* as last read from shared memory */

    bool is_observer;
    int64_t tree[USAGE_FIELDS]; /* an observer's last reading of its whole tree */

    struct region *regions; /* by the client's index */
    size_t thread_count;
    struct paths paths;
    uint64_t cut_in_sum;  /* spans whose paths fitted their boards, but not that */
    struct track *tracks; /* by their numbers, less one */
    size_t track_count;
    bool has_new_spans;                   /* since the last save */
    uint8_t stat_fields[FRAME_MAX_STATS]; /* the process's event field for each; 0: undefined */
    bool renamed;                         /* stats, threads or peer, since the last save */

    /* Set by whoever reads this stream's boards. */
    void (*refresh)(struct stream *stream, enum refresh_depth depth);
    int64_t (*read_cpu_ns)(const struct stream *stream); /* its process's now, or UNMEASURED */
    bool (*read_spans)(const struct stream *stream, size_t thread, struct spans *out);
    void *reader;
};

void stream_mark_saved(struct stream *stream);
void stream_destroy(struct stream *stream);

extern const struct part_row stream_parts[];

/* Each makes the entry if there is none. */
struct region *stream_region(struct stream *stream, size_t index);
struct thread *stream_thread(struct stream *stream, size_t index);

const char *stream_region_name(const struct stream *stream, size_t index);

/* A copy of a thread's last spans, for the caller to free. A board's stay there until it closes. */
struct spans stream_spans(const struct stream *stream, size_t thread);

/* For a stream that has ended, since its indexes change. Each forked child defines every region of
 * its parent, and most use few. Returns how many went. */
size_t stream_drop_unused_regions(struct stream *stream);

/* As their section holds them, after its first byte. */
void stream_load_threads(struct stream *stream, bool named, struct loading *loading);

#endif
