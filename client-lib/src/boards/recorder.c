#include "client-lib/src/boards/recorder.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "client-lib/src/host/own_memory.h"

/* Durations come in runs of neighbouring buckets. For each size of table, a step of this many slots
 * leaves such a run at once, and in the end reaches every slot. */
enum { PROBE_STEP = 333 };

static const struct recorder_extras unmeasured = {-1, -1, -1, 0, 0, false};

static void *take(struct recorder *recorder, size_t size, shared_place *place)
{
    if (size > recorder->slab.left) {
        recorder->slab.left = 0;
        recorder->slab.start =
            recorder->services->allocate(RECORDER_SLAB_BYTES, &recorder->slab.place);
        if (!recorder->slab.start)
            return NULL;
        atomic_signal_fence(memory_order_seq_cst);
        recorder->slab.left = RECORDER_SLAB_BYTES;
    }
    size_t offset = RECORDER_SLAB_BYTES - recorder->slab.left;
    recorder->slab.left -= size;
    *place = recorder->slab.place + (shared_place)(offset / SHARED_ALIGNMENT);
    own_memory_fill(recorder->slab.start + offset, size);
    /* So that it is as resident as counted. */
    return memset(recorder->slab.start + offset, 0, size);
}

static void count_page_of_pairs(struct recorder *recorder, uint32_t region)
{
    size_t page = (size_t)getpagesize();
    uint32_t bit = 1U << ((uintptr_t)&recorder->pairs[region] / page - (uintptr_t)recorder / page);
    if (recorder->touched_pages & bit)
        return;
    recorder->touched_pages |= bit;
    recorder->private_bytes += (int64_t)page;
    own_memory_add(OWN_PRIVATE, (int64_t)page);
}

static struct board_region *find_figures(struct recorder *recorder, uint32_t region)
{
    if (!recorder->pairs[region]) {
        shared_place place;
        struct board_pair *pair = take(recorder, sizeof *pair, &place);
        if (!pair)
            return NULL;
        count_page_of_pairs(recorder, region);
        STORE(pair->region, region);
        STORE_RELEASE(*recorder->next_pair, place);
        /* In this order, a call that is left halfway can only waste the pair. */
        atomic_signal_fence(memory_order_seq_cst);
        recorder->next_pair = &pair->next;
        atomic_signal_fence(memory_order_seq_cst);
        recorder->pairs[region] = pair;
    }
    return &recorder->pairs[region]->figures;
}

/* The page of children_ns is in use from the start, long before checkpoints reach it. */
static bool is_on_last_page(const struct board *board, const void *part)
{
    size_t page = (size_t)getpagesize();
    return (uintptr_t)part / page == (uintptr_t)board->children_ns / page;
}

int recorder_init(struct recorder *recorder, struct board *board,
                  const struct recorder_services *services)
{
    recorder->board = board;
    recorder->services = services;
    recorder->next_pair = &board->first_pair;
    recorder->checkpoint_ms = -1;
    own_memory_fill(board, offsetof(struct board, checkpoints));
    own_memory_add(OWN_SHARED, is_on_last_page(board, board) ? 0 : getpagesize());
    recorder->stack[0].key = RECORDER_SPECIAL;
    /* The overflow region is the fallback for every later failure, so it must exist. */
    recorder->stack[BOARD_MAX_DEPTH + 1].figures = find_figures(recorder, REGION_OVERFLOW);
    return recorder->pairs[REGION_OVERFLOW] ? 0 : -ENOMEM;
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
    if (count < BOARD_CHECKPOINTS && !is_on_last_page(board, &checkpoint->alive))
        own_memory_fill(checkpoint, sizeof *checkpoint);
}

static ALWAYS_INLINE unsigned slot_mask(const struct board_pair *pair)
{
    return pair->figures.writer_only.mask | (PAIR_FIRST_SLOTS - 1U);
}

static ALWAYS_INLINE _Atomic uint64_t *slot_at(struct board_pair *pair, uint64_t index)
{
    uint8_t *table = (uint8_t *)pair->first_table + pair->figures.writer_only.table_offset;
    return (_Atomic uint64_t *)table + (index & slot_mask(pair));
}

static bool start_table(struct recorder *recorder, struct board_pair *pair)
{
    unsigned number = (unsigned)__builtin_popcount(slot_mask(pair) / PAIR_FIRST_SLOTS);
    size_t slots = pair_later_slots(number);
    shared_place place;
    void *table = take(recorder, slots * sizeof(uint64_t), &place);
    if (!table)
        return false;
    STORE_RELEASE(pair->later_tables[number], place);
    /* In this order, the pair is sound wherever the call is left. */
    atomic_signal_fence(memory_order_seq_cst);
    pair->figures.writer_only.table_offset = (intptr_t)table - (intptr_t)pair->first_table;
    atomic_signal_fence(memory_order_seq_cst);
    pair->figures.writer_only.mask = (uint16_t)(slots - 1);
    pair->figures.writer_only.used = 0;
    return true;
}

/* For a bucket that is not in the first slot tried. NULL: it is new, and there is no room. */
static NEVER_INLINE _Atomic uint64_t *find_slot(struct recorder *recorder, struct board_pair *pair,
                                                unsigned bucket)
{
    _Atomic uint64_t *slot = slot_at(pair, bucket);
    for (unsigned index = bucket; LOAD(*slot); slot = slot_at(pair, index += PROBE_STEP))
        if (LOAD(*slot) % SLOT_ONE_SPAN == bucket)
            return slot;
    unsigned slots = slot_mask(pair) + 1;
    if (pair->figures.writer_only.used >= slots / 4 * 3 && slots < HISTOGRAM_BUCKETS) {
        if (!start_table(recorder, pair))
            return NULL;
        slot = slot_at(pair, bucket);
    }
    pair->figures.writer_only.used++;
    STORE_RELEASE(*slot, bucket);
    return slot;
}

void recorder_drain(struct recorder *recorder)
{
    _Atomic uint64_t *pending = recorder->board->pending;
    for (_Atomic uint64_t *end = pending + recorder->pending_count; pending < end; pending++) {
        uint64_t span = LOAD(*pending);
        struct board_pair *pair = recorder->pairs[board_pending_region(span)];
        unsigned bucket = histogram_bucket(board_pending_ns(span));
        _Atomic uint64_t *slot = slot_at(pair, bucket);
        if (UNLIKELY(LOAD(*slot) % SLOT_ONE_SPAN != bucket))
            slot = find_slot(recorder, pair, bucket);
        STORE(*pending, 0);
        if (LIKELY(slot))
            STORE(*slot, LOAD(*slot) + SLOT_ONE_SPAN);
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
    struct recorder_extras extras = unmeasured;
    recorder->services->measure(flags, &extras);
    return extras;
}

static void add(_Atomic int64_t *sum, int64_t more)
{
    STORE_RELEASE(*sum, LOAD(*sum) + more);
}

/* The kernel counts memory for the whole process, and only page faults for each thread. So among
 * other threads, a span's own growth is what nobody else can have faulted in, or else its faults.
 */
static void add_memory(struct board_pair *pair, const struct recorder_extras *start,
                       const struct recorder_extras *end)
{
    int64_t rss_kb = end->rss_kb - start->rss_kb, own_kb = rss_kb;
    bool has_company = start->has_company || end->has_company;
    if (has_company && (rss_kb < 0 || end->other_faults_kb != start->other_faults_kb))
        own_kb = end->own_faults_kb - start->own_faults_kb;
    add(&pair->extras.rss_kb, own_kb);
    add(&pair->unexplained_rss_kb, rss_kb - own_kb);
    add(has_company ? &pair->unexplained_vmem_kb : &pair->extras.vmem_kb,
        end->vmem_kb - start->vmem_kb);
}

/* Leaves the sequence odd, for recorder_account to finish. Recursion counts once, as in totals. */
static void add_extras(struct recorder *recorder, const struct recorder_detail *detail)
{
    struct board_pair *pair = recorder->pairs[detail->counted_as];
    if (pair->figures.writer_only.open_spans > 1)
        return;
    struct recorder_extras end = measure(recorder, detail->flags);
    STORE(pair->figures.sequence, LOAD(pair->figures.sequence) | 1U);
    if (detail->start.cpu_ns >= 0 && end.cpu_ns >= 0)
        add(&pair->extras.cpu_ns, end.cpu_ns - detail->start.cpu_ns);
    if (detail->start.rss_kb >= 0 && end.rss_kb >= 0)
        add_memory(pair, &detail->start, &end);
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
    span->figures->writer_only.open_spans++;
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
        figures->writer_only.is_plain = true;
        recorder_push(recorder, region, figures, region, now_ns);
        return;
    }
    struct recorder_detail *detail = &recorder->details[recorder->depth + 1];
    *detail = (struct recorder_detail){figures ? region : REGION_OVERFLOW, figures ? flags : 0,
                                       unmeasured};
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
        doubtful->writer_only.open_spans = 0;
        for (uint32_t i = 1; i <= recorder->depth; i++)
            doubtful->writer_only.open_spans += recorder->stack[i].figures == doubtful;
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
