/* Keeps one thread's board. It has no clock and makes no system call: the time is an argument, and
 * must never go back. Call recorder_advance first whenever a new millisecond may have begun. */
#ifndef CLIENT_BOARDS_RECORDER_H
#define CLIENT_BOARDS_RECORDER_H

#include "client-lib/src/host/common.h"
#include "proto/shared/layout.h"

/* Readings for regions with flags. -1: not measured. */
struct recorder_extras {
    int64_t cpu_ns, vmem_kb, rss_kb;
    int64_t own_faults_kb, other_faults_kb; /* a page for each of this thread's, and of the rest */
    bool has_company;                       /* the program has other threads */
};

/* What a recorder needs from outside, off the common path. */
struct recorder_services {
    /* Whole zeroed pages of shared memory, or NULL. */
    void *(*allocate)(size_t size, shared_place *place);
    /* A region's flags, or -1 if it is not defined. */
    int (*region_flags)(uint32_t region);
    /* Sets the readings that `flags` ask for. */
    void (*measure)(unsigned flags, struct recorder_extras *extras);
};

/* A thread takes its pairs and tables from pieces of this size. */
enum { RECORDER_SLAB_BYTES = 64 << 10 };

/* Added to a span's key, so that the common path's one comparison fails for it. */
#define RECORDER_SPECIAL (UINT64_C(1) << 32U)

struct recorder_span {
    uint64_t key; /* the region that ends it, plus perhaps RECORDER_SPECIAL */
    struct board_region *figures;
    int64_t start_ns;
};

struct recorder {
    struct board *board;
    uint32_t depth;
    uint32_t depth_limit; /* 0 until the thread's first region, which starts the alive watch */
    uint32_t idle_depth;
    uint32_t pending_count;
    int64_t checkpoint_ms;
    const struct recorder_services *services;
    uint64_t excess_depth; /* open regions for which the stack had no room */
    struct {
        uint8_t *start;
        shared_place place;
        size_t left; /* set last, in case a call is left halfway */
    } slab;
    _Atomic shared_place *next_pair; /* the end of the board's list */
    uint32_t touched_pages;          /* of `pairs`: a bit for each */
    int64_t private_bytes;           /* counted as the library's own memory */
    /* stack[depth] is the innermost. The first only collects; the last stands for the excess. */
    struct recorder_span stack[BOARD_MAX_DEPTH + 2];
    struct recorder_detail {
        uint32_t counted_as;
        unsigned flags;
        struct recorder_extras start;
    } details[BOARD_MAX_DEPTH + 1]; /* of the special spans */
    uint32_t excess_open[FRAME_MAX_REGIONS];
    struct board_pair *pairs[FRAME_MAX_REGIONS];
};

/* Both `recorder` and `board` start zeroed. Returns 0 or -ENOMEM. */
int recorder_init(struct recorder *recorder, struct board *board,
                  const struct recorder_services *services);

void recorder_advance(struct recorder *recorder, int64_t now_ns);
void recorder_begin(struct recorder *recorder, uint32_t region, int64_t now_ns);

/* Returns false, and changes nothing, if the region is not open. */
bool recorder_end(struct recorder *recorder, uint32_t region, int64_t now_ns);

void recorder_idle_begin(struct recorder *recorder, int64_t now_ns);

/* Returns false if the thread is not idle. */
bool recorder_idle_end(struct recorder *recorder, int64_t now_ns);

void recorder_count_error(struct recorder *recorder);

/* The thread has ended: closes what is open and leaves the board ready for another. */
void recorder_retire(struct recorder *recorder, int64_t now_ns);

/* Makes the recorder sound after a call that was left halfway. That call may be lost. */
void recorder_mend(struct recorder *recorder, int64_t now_ns);

/* Moves the pending spans into their histograms, which may have to allocate. */
void recorder_drain(struct recorder *recorder);

/* The rest is the common path, inline because a call would be a measurable part of its cost. */

static ALWAYS_INLINE void recorder_toggle(_Atomic stopwatch *watch, int64_t now_ns)
{
    STORE_RELEASE(*watch, stopwatch_toggle(LOAD(*watch), now_ns));
}

static ALWAYS_INLINE void recorder_push(struct recorder *recorder, uint64_t key,
                                        struct board_region *figures, uint32_t region,
                                        int64_t now_ns)
{
    struct board *board = recorder->board;
    size_t depth = recorder->depth;
    recorder->depth = (uint32_t)depth + 1;
    recorder->stack[depth + 1] = (struct recorder_span){key, figures, now_ns};
    figures->writer_only.open_spans++;
    if ((depth | recorder->idle_depth) == 0)
        recorder_toggle(&board->busy, now_ns);
    struct board_frame *frame = &board->stack[depth];
    STORE_RELEASE(board->children_ns[depth + 1], 0);
    STORE_RELEASE(frame->start_ns, now_ns);
    STORE_RELEASE(frame->region, region);
    STORE_RELEASE(board->depth, (uint32_t)depth + 1);
}

/* Adds a finished span to its region and its parent. Each store is a release, so that none can
 * precede the odd sequence. If that fills the pending list, the caller must drain it. */
static ALWAYS_INLINE void recorder_account(struct recorder *recorder, size_t depth, uint32_t region,
                                           int64_t now_ns)
{
    const struct recorder_span *span = &recorder->stack[depth];
    struct board_region *figures = span->figures;
    _Atomic uint64_t *children_ns = &recorder->board->children_ns[depth];
    uint64_t duration_ns = (uint64_t)(now_ns - span->start_ns);
    uint64_t self_ns = duration_ns - LOAD(*children_ns);
    STORE(children_ns[-1], LOAD(children_ns[-1]) + duration_ns);

    uint64_t sequence = LOAD(figures->sequence) | 1U;
    STORE(figures->sequence, sequence);
    if (LIKELY(--figures->writer_only.open_spans == 0))
        STORE_RELEASE(figures->total_ns, LOAD(figures->total_ns) + duration_ns);
    STORE_RELEASE(figures->self_ns, LOAD(figures->self_ns) + self_ns);
    if (UNLIKELY(~duration_ns > LOAD(figures->inverted_min_ns)))
        STORE_RELEASE(figures->inverted_min_ns, ~duration_ns);
    if (UNLIKELY(duration_ns > LOAD(figures->max_ns)))
        STORE_RELEASE(figures->max_ns, duration_ns);
    STORE_RELEASE(figures->sequence, sequence + 1);

    _Atomic uint64_t *pending = &recorder->board->pending[recorder->pending_count++];
    STORE(*pending, board_pending_make(region, duration_ns));
}

static ALWAYS_INLINE void recorder_pop(struct recorder *recorder, uint32_t region, int64_t now_ns)
{
    struct board *board = recorder->board;
    size_t depth = --recorder->depth;
    if ((depth | recorder->idle_depth) == 0)
        recorder_toggle(&board->busy, now_ns);
    STORE_RELEASE(board->depth, (uint32_t)depth);
    atomic_signal_fence(memory_order_seq_cst); /* or recorder_mend could let it end twice */
    recorder_account(recorder, depth + 1, region, now_ns);
}

/* These two return false, having changed nothing, when the general function must do the work. */
static ALWAYS_INLINE bool recorder_try_begin(struct recorder *recorder, uint32_t region,
                                             int64_t now_ns)
{
    if (UNLIKELY(region >= FRAME_MAX_REGIONS || recorder->depth >= recorder->depth_limit))
        return false;
    struct board_pair *pair = recorder->pairs[region];
    if (UNLIKELY(!pair || !pair->figures.writer_only.is_plain))
        return false;
    recorder_push(recorder, region, &pair->figures, region, now_ns);
    return true;
}

static ALWAYS_INLINE bool recorder_try_end(struct recorder *recorder, uint32_t region,
                                           int64_t now_ns)
{
    if (UNLIKELY(recorder->stack[recorder->depth].key != region))
        return false;
    recorder_pop(recorder, region, now_ns);
    return true;
}

#endif
