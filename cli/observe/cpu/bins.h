/* Turns switch records, or readings of a CPU clock, into bins. No I/O. */
#ifndef CLI_OBSERVE_CPU_BINS_H
#define CLI_OBSERVE_CPU_BINS_H

#include <stddef.h>

#include "proto/frames/frame.h"

/* Takes consecutive bins. */
struct bin_sink {
    void (*take)(void *context, int64_t start_ms, uint32_t bin_ms, const struct bin *bins,
                 size_t count);
    void *context;
};

enum change_kind { CHANGE_ON, CHANGE_OFF, CHANGE_BIRTH, CHANGE_DEATH };

/* A birth is told by the parent, which is on the CPU; a death takes the thread off it. */
struct change {
    int64_t time_ns;
    uint32_t tid, cpu;
    enum change_kind kind;
};

enum { SPANS_BATCH = 256 };

struct spans {
    struct bin_sink sink;
    struct occupant {
        uint32_t tid; /* 0: none of ours */
        int guessed;
    } * cpus;
    uint32_t cpu_count, guesses;
    int64_t running, alive;
    int64_t cursor_ns; /* everything before it is counted */
    int64_t busy_ns;   /* in the bins handed over */
    int64_t start_ms;  /* of bins[0] */
    struct bin bins[SPANS_BATCH];
};

/* `alive` is the number of threads at the start. The caller frees `cpus`. */
void spans_init(struct spans *spans, struct bin_sink sink, uint32_t cpu_count, int64_t alive,
                int64_t start_ns);

/* A thread that seems to be running from before the first record. Any record of it overrules. */
void spans_guess(struct spans *spans, uint32_t cpu, uint32_t tid);

/* A change that is older than an earlier one, or than a flush, takes effect late. */
void spans_apply(struct spans *spans, const struct change *change);

/* Hands over every bin before `until_ms`, which is later than all changes so far. */
void spans_flush(struct spans *spans, int64_t until_ms);

struct spread {
    struct bin_sink sink;
    int64_t cpu_count;
    int64_t next_ms;
    int64_t counted_ns; /* the reading that the bins so far add up to */
    int64_t threads;    /* at the last reading */
};

/* Hands over one bin that ends at `until_ms`, with what the clock has gained. What does not fit is
 * carried to the next. */
void spread_advance(struct spread *spread, int64_t until_ms, int64_t cpu_ns, int64_t threads);

/* The last bin, which takes all that is left. */
void spread_finish(struct spread *spread, int64_t until_ms, int64_t cpu_ns);

#endif
