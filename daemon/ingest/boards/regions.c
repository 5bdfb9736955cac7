/* Sums the regions of a stream's boards, and reads what each thread has open. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/text.h"
#include "daemon/ingest/boards/pairs.h"
#include "daemon/ingest/boards/stack.h"
#include "daemon/model/jobs/recording/record.h"
#include "daemon/model/jobs/recording/record_regions.h"

struct sums {
    struct boards *boards;
    struct region_totals *totals; /* by the client's index */
    size_t count;
    bool *stale; /* by the stream's index: the histogram and shares are being rebuilt */
    size_t shares;
    struct pair_walk walk;
};

static struct region_totals *totals_of(struct sums *sums, size_t index)
{
    sums->totals = alloc_extend(sums->totals, &sums->count, index + 1, sizeof *sums->totals);
    return &sums->totals[index];
}

static void add_totals(void *sums, const struct pair *pair)
{
    struct region_totals totals = pair_totals(pair);
    region_totals_add(totals_of(sums, pair->region), &totals);
}

static void add_share(struct sums *sums, struct region *kept, const struct pair *pair)
{
    const struct board_region *region = pair->figures;
    if (sums->shares >= STREAM_MAX_SHARES) {
        kept->refused++;
        return;
    }
    sums->shares++;
    region_add_share(kept, (struct region_share){pair->lane, LOAD(region->sequence) / 2,
                                                 LOAD(region->self_ns), LOAD(region->max_ns),
                                                 pair->whole ? LOAD(pair->whole->idle_ns) : 0});
}

static void add_histogram(void *context, const struct pair *pair)
{
    struct sums *sums = context;
    struct stream *stream = sums->boards->stream;
    size_t index = kept_region(stream, pair->region);
    if (!sums->stale[index] || LOAD(pair->figures->sequence) <= 1)
        return;
    pair_add_histogram(&sums->walk, pair, &stream->regions[index].histogram);
    add_share(sums, &stream->regions[index], pair);
}

static void add_pending_span(struct sums *sums, uint64_t time)
{
    struct stream *stream = sums->boards->stream;
    size_t index = kept_region(stream, board_time_region(time));
    unsigned bucket = histogram_bucket(board_time_ns(time));
    if (time && sums->stale[index])
        ++*histogram_cover(&stream->regions[index].histogram, bucket, bucket);
}

static void add_pending(struct sums *sums, const struct lane *lane)
{
    const struct board *board = lane->board;
    for (size_t i = 0; !lane->has_pairs && i < BOARD_PENDING; i++)
        add_pending_span(sums, LOAD(board->pending[i]));
    if (!lane->spans)
        return;
    uint64_t first = LOAD(board->drained_spans), count = ACQUIRE(board->span_count) - first;
    for (uint64_t i = 0; i < count && i < BOARD_PENDING; i++)
        add_pending_span(sums, LOAD(lane->spans[(first + i) % BOARD_SPANS].time));
}

/* Raises what a stream was last known to have counted; returns the rise. */
static uint64_t catch_up(struct stream *stream, uint64_t *known, uint64_t count)
{
    uint64_t rise = count > *known ? count - *known : 0;
    *known += rise;
    if (rise)
        process_touch(stream->process);
    return rise;
}

static int read_histograms(struct sums *sums)
{
    struct boards *boards = sums->boards;
    struct stream *stream = boards->stream;
    sums->stale = alloc_zeroed(stream->region_count, sizeof(bool));
    for (size_t i = 0; i < stream->region_count; i++) {
        struct region *region = &stream->regions[i];
        uint64_t spans = 0;
        for (unsigned bucket = 0; bucket < region->histogram.size; bucket++)
            spans += region->histogram.counts[bucket];
        /* A span that was being drained counts twice, which a later one must not seem to match. */
        if (spans == region->totals.count && spans == region->read_count) {
            sums->shares += region->share_count;
            continue;
        }
        region->read_count = region->totals.count;
        region->histogram.size = 0;
        region->share_count = region->refused = 0;
        sums->stale[i] = region->histogram_changed = true;
        process_touch(stream->process);
    }
    for (size_t lane = 0; lane < boards->lane_count; lane++)
        if (boards->lanes[lane].board)
            add_pending(sums, &boards->lanes[lane]);
    int status = pairs_walk(&sums->walk, add_histogram, sums);
    free(sums->stale);
    /* Each reading may refuse other pairs, so only their number is compared. */
    size_t refused = 0;
    for (size_t i = 0; i < stream->region_count; i++)
        refused += stream->regions[i].refused;
    job_lose(stream->process->job, LOSS_shares_refused,
             catch_up(stream, &boards->shares_refused, refused));
    return status;
}

static int read_stack(struct sums *sums, const struct lane *lane, struct thread *thread,
                      int64_t at_ns)
{
    struct open_stack stack;
    uint16_t regions[BOARD_MAX_DEPTH];
    if (stack_read(lane, &stack) != 0)
        return -EBADMSG;
    for (size_t i = 0; i < stack.depth; i++) {
        regions[i] = (uint16_t)stack.spans[i].region;
        size_t outermost = 0;
        while (regions[outermost] != regions[i])
            outermost++;
        struct region_totals open = {
            .open_ns = outermost == i ? at_ns - clamp_i64(stack.spans[i].start_ns, 0, at_ns) : 0,
            .open_self_ns = lane->has_pairs ? stack_self_ns(&stack, i, at_ns) : UNMEASURED,
            .amounts[AMOUNT_IDLE_NS] = i + 1 < stack.depth ? 0 : stack_idle_ns(&stack, at_ns)};
        region_totals_add(totals_of(sums, regions[i]), &open);
    }
    free(thread->stack);
    thread->stack = alloc_copy(regions, stack.depth * sizeof *regions);
    thread->depth = stack.depth;
    return 0;
}

static int read_thread(struct sums *sums, const struct lane *lane, struct thread *thread,
                       int64_t at_ns)
{
    const struct board *board = lane->board;
    uint64_t words[BOARD_NAME_WORDS];
    for (size_t i = 0; i < BOARD_NAME_WORDS; i++)
        words[i] = LOAD(board->name[i]);
    char *name = text_clean((const char *)words, strnlen((const char *)words, sizeof words));
    record_thread_name(sums->boards->stream, thread, LOAD(board->tid), name);
    free(name);
    thread->alive = stopwatch_running(LOAD(board->alive));
    return read_stack(sums, lane, thread, at_ns);
}

static void keep_totals(struct sums *sums)
{
    struct stream *stream = sums->boards->stream;
    stream_region(stream, REGION_OVERFLOW);
    totals_of(sums, stream->region_count - 1);
    for (size_t i = stream->region_count; i < sums->count; i++)
        region_totals_add(&sums->totals[REGION_OVERFLOW], &sums->totals[i]);
    for (size_t i = 0; i < stream->region_count; i++) {
        struct region *region = &stream->regions[i];
        if (memcmp(&region->totals, &sums->totals[i], sizeof region->totals) != 0) {
            region->totals = sums->totals[i];
            region->changed = true;
            process_touch(stream->process);
        }
    }
}

static void read_counters(const struct shared_header *header, struct stream *stream)
{
    struct process *process = stream->process;
    process->events.skipped +=
        catch_up(stream, &stream->skipped_events, LOAD(header->skipped_events));
    catch_up(stream, &process->events.highest, LOAD(header->skipped_highest));
    job_lose(process->job, LOSS_calls_refused,
             catch_up(stream, &stream->refused, LOAD(header->refused)));
    process->job->forked |= LOAD(header->forked) != 0;
}

/* Its usage frames may be too far apart, and a killed process sends no last one. */
static void read_footprint(const struct shared_header *header, struct process *process)
{
    int64_t peak_kb = LOAD(header->footprint.peak_kb);
    struct usage *usages[] = {&process->usage, &process->job->usage};
    for (size_t i = 0; i < 2; i++) {
        if (peak_kb > max_i64(usages[i]->peak[USAGE_LIBRARY_KB], 0)) {
            usages[i]->peak[USAGE_LIBRARY_KB] = peak_kb;
            usages[i]->changed = true;
            process_touch(process);
        }
    }
}

int boards_read_regions(struct boards *boards, enum refresh_depth depth, int64_t at_ns)
{
    struct stream *stream = boards->stream;
    struct sums sums = {.boards = boards, .walk.boards = boards};
    uint64_t errors = 0, cut_spans = 0;
    int status = pairs_walk(&sums.walk, add_totals, &sums);
    for (size_t i = 0; status == 0 && i < boards->lane_count; i++) {
        const struct board *board = boards->lanes[i].board;
        errors += board ? LOAD(board->errors) : 0;
        cut_spans += boards->lanes[i].has_pairs ? LOAD(board->cut_spans) : 0;
        status = board ? read_thread(&sums, &boards->lanes[i], &stream->threads[i], at_ns) : 0;
    }
    /* After the totals, so that every region among them has its name. */
    if (status == 0)
        status =
            boards_read_definitions(boards, model_timeline_ms(stream->process->job->model, at_ns));
    if (status == 0) {
        catch_up(stream, &stream->errors, errors);
        job_lose(stream->process->job, LOSS_paths_cut,
                 catch_up(stream, &stream->cut_spans, cut_spans));
        read_counters(boards_header(boards), stream);
        read_footprint(boards_header(boards), stream->process);
        keep_totals(&sums);
    }
    if (status == 0)
        status = boards_read_slices(boards, at_ns);
    if (status == 0 && depth == REFRESH_HISTOGRAMS)
        status = read_histograms(&sums);
    if (status == 0 && depth == REFRESH_HISTOGRAMS)
        status = boards_read_paths(boards, at_ns);
    job_lose(stream->process->job, LOSS_missing_threads, sums.walk.incomplete && boards->last_read);
    if (sums.walk.has_groups)
        model_set_notice(
            stream->process->job, "old_library",
            "the program carries an older library, whose own memory counts as the job's, "
            "as other threads' does as a region's; link it anew");
    free(sums.totals);
    return status;
}
