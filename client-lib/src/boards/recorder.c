#include "client-lib/src/boards/recorder.h"

#include <errno.h>
#include <string.h>

static struct board_region *find_figures(struct recorder *recorder, uint32_t region)
{
    uint32_t index = region / GROUP_REGIONS;
    if (!recorder->groups[index]) {
        shared_place place;
        struct board_group *group = recorder->services->allocate_group(&place);
        if (!group)
            return NULL;
        STORE_RELEASE(recorder->board->groups[index], place);
        if (index >= LOAD(recorder->board->group_count))
            STORE_RELEASE(recorder->board->group_count, index + 1);
        recorder->groups[index] = group; /* last, in case this call is left halfway */
    }
    return &recorder->groups[index]->regions[region % GROUP_REGIONS];
}

int recorder_init(struct recorder *recorder, struct board *board,
                  const struct recorder_services *services)
{
    recorder->board = board;
    STORE(board->has_children_ns, 1);
    recorder->services = services;
    recorder->checkpoint_ms = -1;
    recorder->stack[0].key = RECORDER_SPECIAL;
    /* The overflow region is the fallback for every later failure, so it must exist. */
    recorder->stack[BOARD_MAX_DEPTH + 1].figures = find_figures(recorder, REGION_OVERFLOW);
    return recorder->groups[0] ? 0 : -ENOMEM;
}

void recorder_advance(struct recorder *recorder, int64_t now_ns)
{
    if (now_ns / NS_PER_MS == recorder->checkpoint_ms)
        return;
    struct board *board = recorder->board;
    uint64_t count = LOAD(board->checkpoint_count);
    struct board_checkpoint *checkpoint = &board->checkpoints[count % BOARD_CHECKPOINTS];
    /* Release, so that a reader who sees these also sees the count that says it was lapped. */
    STORE_RELEASE(checkpoint->time_ns, now_ns);
    STORE_RELEASE(checkpoint->busy, LOAD(board->busy));
    STORE_RELEASE(checkpoint->alive, LOAD(board->alive));
    STORE_RELEASE(board->checkpoint_count, count + 1);
    recorder->checkpoint_ms = now_ns / NS_PER_MS;
}

void recorder_drain(struct recorder *recorder)
{
    _Atomic uint64_t *pending = recorder->board->pending;
    uint32_t count = recorder->pending_count;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t span = LOAD(pending[i]);
        uint32_t region = board_pending_region(span);
        struct board_group *group = recorder->groups[region / GROUP_REGIONS];
        _Atomic uint64_t *bucket =
            &group->histograms[region % GROUP_REGIONS][histogram_bucket(board_pending_ns(span))];
        STORE(pending[i], 0);
        STORE(*bucket, LOAD(*bucket) + 1);
    }
    recorder->pending_count = 0;
}

static void make_room(struct recorder *recorder)
{
    if (recorder->pending_count == BOARD_PENDING)
        recorder_drain(recorder);
}

void recorder_count_error(struct recorder *recorder)
{
    STORE(recorder->board->errors, LOAD(recorder->board->errors) + 1);
}

static struct recorder_extras measure(const struct recorder *recorder, unsigned flags)
{
    struct recorder_extras extras = {-1, -1, -1};
    recorder->services->measure(flags, &extras);
    return extras;
}

static void add_change(_Atomic int64_t *sum, int64_t start, int64_t end)
{
    if (start >= 0 && end >= 0)
        STORE_RELEASE(*sum, LOAD(*sum) + end - start);
}

/* Leaves the sequence odd, for recorder_account to finish. Recursion counts once, as in totals. */
static void add_extras(struct recorder *recorder, const struct recorder_detail *detail)
{
    struct board_group *group = recorder->groups[detail->counted_as / GROUP_REGIONS];
    struct board_region *figures = &group->regions[detail->counted_as % GROUP_REGIONS];
    struct board_extras *sums = &group->extras[detail->counted_as % GROUP_REGIONS];
    if (figures->writer_only[RECORDER_OPEN_SPANS] > 1)
        return;
    struct recorder_extras end = measure(recorder, detail->flags);
    STORE(figures->sequence, LOAD(figures->sequence) | 1U);
    add_change(&sums->cpu_ns, detail->start.cpu_ns, end.cpu_ns);
    add_change(&sums->vmem_kb, detail->start.vmem_kb, end.vmem_kb);
    add_change(&sums->rss_kb, detail->start.rss_kb, end.rss_kb);
}

static void close_innermost(struct recorder *recorder, int64_t now_ns)
{
    uint64_t key = recorder->stack[recorder->depth].key;
    const struct recorder_detail *detail = &recorder->details[recorder->depth];
    bool special = key & RECORDER_SPECIAL;
    if (special && detail->flags)
        add_extras(recorder, detail);
    recorder_pop(recorder, special ? detail->counted_as : (uint32_t)key, now_ns);
    make_room(recorder);
}

static void begin_excess(struct recorder *recorder, uint32_t region, int64_t now_ns)
{
    struct recorder_span *innermost = &recorder->stack[BOARD_MAX_DEPTH];
    recorder->excess_open[region]++;
    if (recorder->excess_depth++ > 0)
        return;
    innermost[1].start_ns = now_ns;
    if (!(innermost->key & RECORDER_SPECIAL))
        recorder->details[BOARD_MAX_DEPTH] =
            (struct recorder_detail){.counted_as = (uint32_t)innermost->key};
    innermost->key |= RECORDER_SPECIAL;
}

/* There is no room for each start, so a span runs from the end before it. Count and sum are true.
 */
static void end_excess(struct recorder *recorder, int64_t now_ns)
{
    struct recorder_span *span = &recorder->stack[BOARD_MAX_DEPTH + 1];
    span->figures->writer_only[RECORDER_OPEN_SPANS]++;
    recorder_account(recorder, BOARD_MAX_DEPTH + 1, REGION_OVERFLOW, now_ns);
    span->start_ns = now_ns;
    recorder->excess_depth--;
    make_room(recorder);
}

static void close_down_to(struct recorder *recorder, uint32_t depth, int64_t now_ns)
{
    if (recorder->excess_depth)
        memset(recorder->excess_open, 0, sizeof recorder->excess_open);
    while (recorder->excess_depth)
        end_excess(recorder, now_ns);
    while (recorder->depth > depth)
        close_innermost(recorder, now_ns);
}

/* Turns a region that was never defined into the overflow region, and returns the flags. */
static unsigned identify(const struct recorder *recorder, uint32_t *region)
{
    int flags = *region < FRAME_MAX_REGIONS ? recorder->services->region_flags(*region) : -1;
    if (flags >= 0)
        return (unsigned)flags;
    *region = REGION_OVERFLOW;
    return 0;
}

void recorder_begin(struct recorder *recorder, uint32_t region, int64_t now_ns)
{
    if (recorder_try_begin(recorder, region, now_ns))
        return;
    if (!recorder->depth_limit) {
        recorder->depth_limit = BOARD_MAX_DEPTH;
        recorder_toggle(&recorder->board->alive, now_ns);
    }
    unsigned flags = identify(recorder, &region);
    if (recorder->depth == BOARD_MAX_DEPTH) {
        begin_excess(recorder, region, now_ns);
        return;
    }
    struct board_region *figures = find_figures(recorder, region);
    if (figures && !flags) {
        figures->writer_only[RECORDER_PLAIN] = 1;
        recorder_push(recorder, region, figures, region, now_ns);
        return;
    }
    struct recorder_detail *detail = &recorder->details[recorder->depth + 1];
    *detail = (struct recorder_detail){
        figures ? region : REGION_OVERFLOW, figures ? flags : 0, {-1, -1, -1}};
    recorder_push(recorder, region | RECORDER_SPECIAL, find_figures(recorder, detail->counted_as),
                  region, now_ns);
    detail->start = measure(recorder, detail->flags);
}

bool recorder_end(struct recorder *recorder, uint32_t region, int64_t now_ns)
{
    if (recorder_try_end(recorder, region, now_ns)) {
        make_room(recorder);
        return true;
    }
    identify(recorder, &region);
    if (recorder->excess_depth && recorder->excess_open[region]) {
        recorder->excess_open[region]--;
        end_excess(recorder, now_ns);
        return true;
    }
    uint32_t depth = recorder->depth;
    while (depth > 0 && (uint32_t)recorder->stack[depth].key != region)
        depth--;
    if (depth == 0)
        return false;
    if (depth < recorder->depth || recorder->excess_depth)
        recorder_count_error(recorder);
    close_down_to(recorder, depth - 1, now_ns);
    return true;
}

void recorder_idle_begin(struct recorder *recorder, int64_t now_ns)
{
    if (recorder->idle_depth == UINT32_MAX)
        return;
    if (recorder->idle_depth++ == 0 && recorder->depth)
        recorder_toggle(&recorder->board->busy, now_ns);
}

bool recorder_idle_end(struct recorder *recorder, int64_t now_ns)
{
    if (!recorder->idle_depth)
        return false;
    if (--recorder->idle_depth == 0 && recorder->depth)
        recorder_toggle(&recorder->board->busy, now_ns);
    return true;
}

static void set_watch(_Atomic stopwatch *watch, bool running, int64_t now_ns)
{
    if (stopwatch_running(LOAD(*watch)) != running)
        recorder_toggle(watch, now_ns);
}

/* The board's depth is the commit word of both a begin and an end, so the rest follows from it. */
void recorder_mend(struct recorder *recorder, int64_t now_ns)
{
    struct board *board = recorder->board;
    uint32_t depth = LOAD(board->depth);
    recorder->depth = depth < BOARD_MAX_DEPTH ? depth : BOARD_MAX_DEPTH;
    /* Only the region of the next span up can have been counted open once too often. */
    struct board_region *doubtful = recorder->stack[recorder->depth + 1].figures;
    if (doubtful) {
        doubtful->writer_only[RECORDER_OPEN_SPANS] = 0;
        for (uint32_t i = 1; i <= recorder->depth; i++)
            doubtful->writer_only[RECORDER_OPEN_SPANS] += recorder->stack[i].figures == doubtful;
    }
    set_watch(&board->alive, recorder->depth_limit, now_ns);
    set_watch(&board->busy, depth && !recorder->idle_depth, now_ns);
    recorder->pending_count = 0;
    for (uint32_t i = 0; i < BOARD_PENDING; i++) {
        uint64_t span = atomic_exchange(&board->pending[i], 0);
        if (span)
            STORE(board->pending[recorder->pending_count++], span);
    }
    make_room(recorder);
}

void recorder_retire(struct recorder *recorder, int64_t now_ns)
{
    close_down_to(recorder, 0, now_ns);
    recorder_drain(recorder);
    set_watch(&recorder->board->alive, false, now_ns);
    recorder->depth_limit = 0;
    recorder->idle_depth = 0;
}
