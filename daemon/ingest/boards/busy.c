/* Turns a board's stopwatches and checkpoints into bins. Times here are CLOCK_MONOTONIC. */
#include <errno.h>

#include "daemon/ingest/boards/boards.h"
#include "daemon/model/jobs/recording/busy.h"

enum { AMEND_MAX_MS = 60000 };

/* The stopwatches as they stood, unchanged, for some time up to `until_ns`. */
struct stretch {
    int64_t until_ns;
    stopwatch busy, alive;
};

struct binner {
    struct stream *stream;
    struct thread *thread;
    struct lane *lane;
    int64_t offset_ms;
    int64_t end_ns;
    int64_t through_ms; /* the end of the last bin taken */
};

static void extend_rows(struct lane *lane, struct bin bin, int64_t width_ms)
{
    bool is_empty = bin.alive_ns == 0;
    int64_t width_ns = width_ms * NS_PER_MS;
    int64_t busy_ns = (int64_t)bin.busy_ns;
    int64_t idle_ns = is_empty ? width_ns : (int64_t)bin.alive_ns - busy_ns;
    if (is_empty != lane->row_is_empty)
        lane->idle_row_ns = 0;
    lane->row_is_empty = is_empty;
    lane->busy_row_ns = busy_ns == width_ns ? lane->busy_row_ns + busy_ns : busy_ns / width_ms;
    lane->idle_row_ns = idle_ns == width_ns ? lane->idle_row_ns + idle_ns : idle_ns / width_ms;
}

/* A thread that is preempted between reading the clock and publishing its call is taken to have
 * carried on as it was. When its stopwatch later falls or leaps, this turns those bins over. */
static void amend(struct binner *binner, int64_t wrong_ns)
{
    struct lane *lane = binner->lane;
    struct board_cursor *cursor = &lane->cursor;
    const int64_t most_ns = AMEND_MAX_MS * NS_PER_MS;
    int64_t change_ns = clamp_i64(wrong_ns, -min_i64(lane->busy_row_ns, most_ns),
                                  min_i64(lane->idle_row_ns, most_ns));
    if (change_ns == 0)
        return;
    record_queued_bins(binner->stream, binner->thread, &lane->queue);
    record_amendment(binner->stream, binner->thread, binner->through_ms + binner->offset_ms,
                     change_ns, lane->row_is_empty);
    cursor->busy_ns += change_ns;
    cursor->alive_ns += lane->row_is_empty ? change_ns : 0;
    lane->busy_row_ns = lane->idle_row_ns = 0;
}

/* A bin takes only what fits. What no earlier one can take either carries over to later ones. */
static struct bin take_bin(struct binner *binner, const struct stretch *stretch, int64_t until_ms)
{
    struct board_cursor *cursor = &binner->lane->cursor;
    int64_t edge_ns = min_i64(until_ms * NS_PER_MS, binner->end_ns);
    int64_t alive_ns =
        wrapping_subtract(stopwatch_read_ns(stretch->alive, edge_ns), cursor->alive_ns);
    int64_t read_ns = wrapping_subtract(stopwatch_read_ns(stretch->busy, edge_ns), cursor->busy_ns);
    alive_ns = clamp_i64(alive_ns, 0, edge_ns - binner->through_ms * NS_PER_MS);
    int64_t busy_ns = clamp_i64(read_ns, 0, alive_ns);
    if (read_ns != busy_ns)
        amend(binner, read_ns - busy_ns);
    cursor->alive_ns += alive_ns;
    cursor->busy_ns += busy_ns;
    struct bin bin = {(uint64_t)busy_ns, (uint64_t)alive_ns};
    extend_rows(binner->lane, bin, until_ms - binner->through_ms);
    binner->through_ms = until_ms;
    return bin;
}

static void take_evenly(struct binner *binner, const struct stretch *stretch, int64_t until_ms)
{
    int64_t from_ms = binner->through_ms;
    struct bin bin = take_bin(binner, stretch, until_ms);
    record_wide_bin(binner->stream, binner->thread, from_ms + binner->offset_ms, until_ms - from_ms,
                    bin);
}

/* For bins that are known to be equal. */
static void take_equal(struct binner *binner, const struct stretch *stretch, int64_t until_ms)
{
    int64_t start_ms = binner->through_ms + binner->offset_ms;
    uint32_t bins = (uint32_t)(until_ms - binner->through_ms);
    struct bin sum = take_bin(binner, stretch, until_ms);
    struct equal_bins equal = {bins, (uint32_t)sum.busy_ns / bins, (uint32_t)sum.alive_ns / bins};
    record_equal_bins(binner->stream, binner->thread, &binner->lane->queue, start_ms, equal);
}

/* Whether nothing is carried over, so that the stretch's further whole bins are all equal. */
static bool is_in_step(const struct binner *binner, const struct stretch *stretch)
{
    const struct board_cursor *cursor = &binner->lane->cursor;
    int64_t edge_ns = binner->through_ms * NS_PER_MS;
    return stopwatch_read_ns(stretch->alive, edge_ns) == cursor->alive_ns &&
           stopwatch_read_ns(stretch->busy, edge_ns) == cursor->busy_ns;
}

/* The last bin edge that a stretch gives a reading for. The final bin may be cut short. */
static int64_t last_edge_ms(const struct binner *binner, const struct stretch *stretch)
{
    if (stretch->until_ns >= binner->end_ns)
        return (binner->end_ns + NS_PER_MS - 1) / NS_PER_MS;
    return stretch->until_ns / NS_PER_MS;
}

static void take_stretch(struct binner *binner, const struct stretch *stretch)
{
    int64_t until_ms = last_edge_ms(binner, stretch);
    int64_t whole_ms = min_i64(until_ms, binner->end_ns / NS_PER_MS);
    while (binner->through_ms < until_ms) {
        bool are_equal = whole_ms > binner->through_ms &&
                         whole_ms - binner->through_ms <= QUEUE_SPAN_MS &&
                         is_in_step(binner, stretch);
        take_equal(binner, stretch, are_equal ? whole_ms : binner->through_ms + 1);
        /* After the first bin all are alike, so a long absence costs no more than a short one. */
        if (until_ms - binner->through_ms > QUEUE_SPAN_MS)
            take_evenly(binner, stretch, until_ms - 1);
    }
}

static uint64_t oldest_checkpoint(uint64_t count)
{
    /* The writer may be halfway through the slot of the next one. */
    return count < BOARD_CHECKPOINTS ? 0 : count - BOARD_CHECKPOINTS + 1;
}

/* Copies the checkpoints from `first` to `count`; returns the first of them that was not lapped. */
static uint64_t copy_checkpoints(const struct board *board, uint64_t first, uint64_t count,
                                 struct stretch *copies)
{
    for (uint64_t i = first; i < count; i++) {
        const struct board_checkpoint *point = &board->checkpoints[i % BOARD_CHECKPOINTS];
        copies[i - first] =
            (struct stretch){LOAD(point->time_ns), LOAD(point->busy), LOAD(point->alive)};
    }
    /* The copies before the count that vouches for them; pairs with the writer's releases. */
    atomic_thread_fence(memory_order_acquire);
    uint64_t oldest = oldest_checkpoint(LOAD(board->checkpoint_count));
    return oldest <= first ? first : oldest;
}

static int read_lane(struct binner *binner)
{
    struct lane *lane = binner->lane;
    const struct board *board = lane->board;
    struct stretch present = {INT64_MAX, ACQUIRE(board->busy), ACQUIRE(board->alive)};
    uint64_t count = ACQUIRE(board->checkpoint_count);
    if (count < lane->next_checkpoint)
        return -EBADMSG;
    if (count == lane->next_checkpoint && !stopwatch_running(present.alive) &&
        stopwatch_read_ns(present.alive, 0) <= lane->cursor.alive_ns) {
        int64_t empty_ms = binner->end_ns / NS_PER_MS - binner->through_ms;
        if (empty_ms > 0) {
            extend_rows(lane, (struct bin){0}, empty_ms);
            binner->through_ms += empty_ms;
        }
        return 0;
    }

    struct stretch copies[BOARD_CHECKPOINTS];
    uint64_t first = oldest_checkpoint(count) > lane->next_checkpoint ? oldest_checkpoint(count)
                                                                      : lane->next_checkpoint;
    uint64_t next = copy_checkpoints(board, first, count, copies);
    if (next > lane->next_checkpoint) {
        if (next >= count)
            return 0; /* lapped while copying: the next scan starts afresh */
        int64_t until_ms = last_edge_ms(binner, &copies[next - first]);
        if (copies[next - first].until_ns >= binner->end_ns)
            return 0; /* nothing that is left reaches back to the time asked for */
        if (until_ms > binner->through_ms) {
            take_evenly(binner, &copies[next - first], until_ms);
            job_lose(binner->stream->process->job, LOSS_boards_overrun, 1);
        }
    }
    for (; next < count; next++) {
        take_stretch(binner, &copies[next - first]);
        if (copies[next - first].until_ns >= binner->end_ns)
            break; /* it has more to tell next time */
    }
    lane->next_checkpoint = next;
    take_stretch(binner, &present);
    return 0;
}

int boards_read_ahead(struct boards *boards, int64_t until_ns)
{
    struct stream *stream = boards->stream;
    int64_t offset_ms = stream->model->offset_ms;
    for (size_t i = 0; i < boards->lane_count; i++) {
        struct lane *lane = &boards->lanes[i];
        struct binner binner = {stream,   &stream->threads[i],
                                lane,     offset_ms,
                                until_ns, lane->cursor.through_ms - offset_ms};
        uint64_t checkpoint = lane->next_checkpoint;
        if (lane->board && read_lane(&binner) != 0)
            return -EBADMSG;
        boards->is_due |= lane->next_checkpoint != checkpoint && lane->slices &&
                          LOAD(lane->board->slice_count) >= lane->read_slices + BOARDS_DUE_SLICES;
        lane->cursor.through_ms = binner.through_ms + offset_ms;
    }
    return 0;
}

int boards_read_busy(struct boards *boards, int64_t until_ns)
{
    struct stream *stream = boards->stream;
    int64_t *reported_ms = &stream->reported_ms[SOURCE_REGIONS];
    int status = boards_read_ahead(boards, until_ns);
    if (status == 0)
        *reported_ms = max_i64(*reported_ms, model_timeline_ms(stream->model, until_ns));
    return status;
}

void boards_record_busy(struct boards *boards)
{
    struct stream *stream = boards->stream;
    for (size_t i = 0; i < boards->lane_count; i++) {
        record_queued_bins(stream, &stream->threads[i], &boards->lanes[i].queue);
        stream->threads[i].cursor = boards->lanes[i].cursor;
    }
}
