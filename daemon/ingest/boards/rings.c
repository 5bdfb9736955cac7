/* Reads a board's two rings: which regions its busy time went to, and its last spans. */
#include <errno.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "daemon/ingest/boards/pairs.h"
#include "daemon/ingest/boards/stack.h"
#include "daemon/model/jobs/recording/record_regions.h"

static_assert((int)BOARD_SLICES == (int)BOARD_SPANS, "one function copies either ring");

struct entries {
    uint64_t first, end; /* their numbers; the first is later than asked if the ring was lapped */
    struct entry {
        uint64_t start, time;
    } list[BOARD_SPANS]; /* where the ring has them */
};

/* The writer may be halfway through the slot of the next one. */
static uint64_t first_intact(uint64_t from, uint64_t count)
{
    return count >= BOARD_SPANS && count - BOARD_SPANS >= from ? count - BOARD_SPANS + 1 : from;
}

static void copy_ring(const struct board_entry *ring, const _Atomic uint64_t *count, uint64_t from,
                      struct entries *out)
{
    out->end = ACQUIRE(*count);
    for (uint64_t i = first_intact(from, out->end); i < out->end; i++)
        out->list[i % BOARD_SPANS] =
            (struct entry){LOAD(ring[i % BOARD_SPANS].start), LOAD(ring[i % BOARD_SPANS].time)};
    /* The copies before the count that vouches for them; pairs with the writer's releases. */
    atomic_thread_fence(memory_order_acquire);
    out->first = first_intact(first_intact(from, out->end), LOAD(*count));
}

/* Times are CLOCK_MONOTONIC. */
struct slicer {
    struct stream *stream;
    struct thread *thread;
    int64_t first_ms, last_ms; /* no slice starts outside these */
    int64_t *busy_ns;          /* by the stream's index of a region */
};

static void add_slice(const struct slicer *slicer, size_t region, int64_t start_ms, int64_t busy_ns)
{
    if (busy_ns > 0 && start_ms >= slicer->first_ms && start_ms <= slicer->last_ms)
        record_slice(slicer->stream, region, start_ms + slicer->stream->model->offset_ms, SLICE_MS,
                     (uint64_t)min_i64(busy_ns, SLICE_MS * NS_PER_MS));
}

/* A region that filled all the time from a slice's start. What was worked out before is left out.
 */
static void add_stretch(const struct slicer *slicer, size_t region, int64_t start_ms,
                        int64_t end_ns)
{
    start_ms = max_i64(max_i64(start_ms, slicer->thread->sliced_ms), slicer->first_ms);
    end_ns = min_i64(end_ns, (slicer->last_ms + SLICE_MS) * NS_PER_MS);
    int64_t whole_ms = floor_to(end_ns / NS_PER_MS - start_ms, SLICE_MS);
    if (whole_ms > 0)
        record_slice(slicer->stream, region, start_ms + slicer->stream->model->offset_ms, whole_ms,
                     (uint64_t)(whole_ms * NS_PER_MS));
    if (whole_ms >= 0)
        add_slice(slicer, region, start_ms + whole_ms, end_ns - (start_ms + whole_ms) * NS_PER_MS);
}

static void read_written(const struct slicer *slicer, struct lane *lane)
{
    struct thread *thread = slicer->thread;
    struct entries entries;
    copy_ring(lane->slices, &lane->board->slice_count, thread->next_slice, &entries);
    job_lose(slicer->stream->process->job, LOSS_boards_overrun, entries.first > thread->next_slice);
    for (uint64_t i = entries.first; i < entries.end; i++) {
        struct entry entry = entries.list[i % BOARD_SLICES];
        int64_t start_ms = (int64_t)entry.start, busy_ns = (int64_t)board_time_ns(entry.time);
        if (!entry.time || start_ms > slicer->last_ms || start_ms < 0)
            continue;
        if (busy_ns > SLICE_MS * NS_PER_MS)
            add_stretch(slicer, board_time_region(entry.time), start_ms,
                        start_ms * NS_PER_MS + busy_ns);
        else if (start_ms >= thread->sliced_ms)
            add_slice(slicer, board_time_region(entry.time), start_ms, busy_ns);
    }
    lane->read_slices = thread->next_slice = entries.end;
}

static void add_unsliced(void *context, const struct pair *pair)
{
    const struct slicer *slicer = context;
    int64_t *sum_ns = &slicer->busy_ns[kept_region(slicer->stream, pair->region)];
    *sum_ns =
        wrapping_add(*sum_ns, (int64_t)(LOAD(pair->figures->self_ns) - LOAD(pair->whole->idle_ns) -
                                        LOAD(pair->whole->sliced_ns)));
}

/* A thread writes its slices at its next call, which may be hours away or never come. So the reader
 * works out what it would write, and skips that if it is written after all. */
static int read_unwritten(struct slicer *slicer, const struct boards *boards, size_t lane,
                          int64_t slice_ms, int64_t until_ns)
{
    struct stream *stream = slicer->stream;
    struct pair_walk walk = {.boards = boards};
    struct open_stack stack;
    int64_t edge_ns = min_i64((slice_ms + SLICE_MS) * NS_PER_MS, until_ns);
    bool is_first = slicer->thread->sliced_ms <= slice_ms;
    if (stack_read(&boards->lanes[lane], &stack) != 0)
        return -EBADMSG;
    slicer->busy_ns = alloc_zeroed(is_first ? stream->region_count : 0, sizeof *slicer->busy_ns);
    if (is_first)
        pairs_walk_lane(&walk, lane, add_unsliced, slicer);
    for (size_t i = 0; is_first && i < stack.depth; i++) {
        int64_t *sum_ns = &slicer->busy_ns[kept_region(stream, stack.spans[i].region)];
        *sum_ns =
            wrapping_add(*sum_ns, stack_self_ns(&stack, i, edge_ns) -
                                      (i + 1 < stack.depth ? 0 : stack_idle_ns(&stack, edge_ns)));
    }
    /* All of that before the word that vouches for it; pairs with the writer's releases. */
    atomic_thread_fence(memory_order_acquire);
    if (LOAD(boards->lanes[lane].board->slice_ms) == slice_ms) {
        for (size_t region = 0; is_first && region < stream->region_count; region++)
            add_slice(slicer, region, slice_ms, slicer->busy_ns[region]);
        if (stack.depth > 0 && !stack.idle_since_ns)
            add_stretch(slicer, stack.spans[stack.depth - 1].region, slice_ms + SLICE_MS, until_ns);
        slicer->thread->sliced_ms = ceil_to(until_ns, NS_PER_MS) / NS_PER_MS;
    }
    free(slicer->busy_ns);
    return walk.status;
}

int boards_read_slices(struct boards *boards, int64_t at_ns)
{
    struct stream *stream = boards->stream;
    int64_t at_ms = at_ns / NS_PER_MS;
    int64_t first_ms = stream->process->life.start_ms - stream->model->offset_ms - SLICE_MS;
    boards->is_due = false;
    for (size_t i = 0; i < boards->lane_count; i++) {
        struct lane *lane = &boards->lanes[i];
        struct slicer slicer = {stream, &stream->threads[i], first_ms, at_ms, NULL};
        if (!lane->slices)
            continue;
        int64_t slice_ms = ACQUIRE(lane->board->slice_ms);
        read_written(&slicer, lane);
        if (slice_ms <= 0 || slice_ms > at_ms)
            continue;
        int64_t until_ns =
            boards->is_closing
                ? at_ns
                : (slice_ms + floor_to(at_ms - MODEL_MARGIN_MS - slice_ms, SLICE_MS)) * NS_PER_MS;
        if (until_ns > max_i64(slice_ms, slicer.thread->sliced_ms) * NS_PER_MS &&
            read_unwritten(&slicer, boards, i, slice_ms, until_ns) != 0)
            return -EBADMSG;
    }
    return 0;
}

/* The ring has only the low bits of a start, which lies in the two years before `at_ns`. */
static struct span span_of(struct entry entry, int64_t at_ns)
{
    int64_t ago_ns = (int64_t)((uint64_t)at_ns * BOARD_MAX_DEPTH -
                               (entry.start - entry.start % BOARD_MAX_DEPTH)) /
                     BOARD_MAX_DEPTH;
    return (struct span){at_ns - ago_ns, board_time_ns(entry.time),
                         (uint16_t)board_time_region(entry.time),
                         (uint8_t)(entry.start % BOARD_MAX_DEPTH), false};
}

bool boards_read_spans(const struct boards *boards, size_t thread, int64_t at_ns, struct spans *out)
{
    const struct lane *lane = thread < boards->lane_count ? &boards->lanes[thread] : NULL;
    if (!lane || !lane->spans)
        return false;
    int64_t offset_ns = boards->stream->model->offset_ms * NS_PER_MS;
    uint64_t first = LOAD(lane->board->first_span), count = LOAD(lane->board->span_count);
    struct entries entries;
    struct open_stack stack;
    copy_ring(lane->spans, &lane->board->span_count,
              count > first + SPANS_KEPT ? count - SPANS_KEPT : first, &entries);
    for (uint64_t i = entries.first; i < entries.end; i++) {
        struct span span = span_of(entries.list[i % BOARD_SPANS], at_ns);
        span.start_ns += offset_ns;
        if (entries.list[i % BOARD_SPANS].time)
            spans_add(out, span);
    }
    spans_trim(out, SPANS_KEPT);
    for (size_t i = 0, depth = stack_read(lane, &stack) == 0 ? stack.depth : 0; i < depth; i++) {
        int64_t start_ns = clamp_i64(stack.spans[i].start_ns, 0, at_ns);
        spans_add(out, (struct span){start_ns + offset_ns, (uint64_t)(at_ns - start_ns),
                                     (uint16_t)stack.spans[i].region, (uint8_t)i, true});
    }
    return true;
}
