#include "cli/observe/preloaded/heap.h"

#include <errno.h>
#include <math.h>
#include <signal.h>

#include "cli/observe/stacks/extent.h"

enum { MOST_BLOCKS = 1 << 20, MOST_SITE_BYTES = 32 << 20 };
#define MOST_BLOCK_BYTES (UINT64_C(1) << 48U)
#define GOES_ON_NS (2 * NS_PER_S)

/* One thread's stack. */
struct site {
    UT_hash_handle hh;
    int64_t held, abandoned;
    int64_t at_peak, sent_peak; /* the first holds only while `peaks` is the heap's */
    uint64_t peaks;
    size_t block_count;
    uint32_t place_count;
    uint64_t key[]; /* the thread, then the places */
};

struct block {
    struct extent extent;
    struct site *site;
    int64_t bytes; /* that it stands for */
};

struct holder {
    UT_hash_handle hh;
    uint32_t key; /* the pid; in another namespace, PROCESS_OF_MAILBOX plus the number */
    uint32_t pid, number;
    void *blocks;
    struct site *sites;
    int64_t end_ns;
    struct holder *next;
};

static void weigh(struct heap *heap, const struct holder *holder, const struct site *site,
                  enum weight_kind kind, int64_t bytes, int64_t time_ns)
{
    if (bytes > 0)
        collector_add(heap->collector, site->key + 1, site->place_count,
                      (struct frame_weight){time_ns, (uint64_t)bytes, holder->pid,
                                            (uint32_t)site->key[0], kind, 0});
}

/* A site that has not changed since the last peak holds what it held then. */
static int64_t held_at_peak(const struct heap *heap, const struct site *site)
{
    return site->peaks == heap->peaks ? site->at_peak : site->held;
}

static void change(struct heap *heap, struct site *site, int64_t bytes, int64_t time_ns)
{
    site->at_peak = held_at_peak(heap, site);
    site->peaks = heap->peaks;
    site->held += bytes;
    heap->held += bytes;
    if (heap->held > heap->peak) {
        heap->peak = heap->held;
        heap->peak_ns = time_ns;
        heap->peaks++;
    }
}

static void add_block(struct heap *heap, struct holder *holder, struct block block)
{
    extent_add(&holder->blocks, alloc_copy(&block, sizeof block));
    block.site->block_count++;
    heap->block_count++;
}

/* What a mapping keeps on either side of the range stays. A range without size takes a whole block.
 */
static void release(struct heap *heap, struct holder *holder, uint64_t start, uint64_t size,
                    int64_t time_ns)
{
    struct extent range = {start, start + (size ? size : 1)};
    for (struct block *block;
         range.end > range.start && (block = extent_take(&holder->blocks, range)); free(block)) {
        struct extent whole = block->extent,
                      sides[] = {{whole.start, range.start}, {range.end, whole.end}};
        int64_t freed = block->bytes;
        for (size_t i = 0; i < 2 && size; i++) {
            if (sides[i].start >= sides[i].end)
                continue;
            int64_t bytes =
                (int64_t)((double)block->bytes * (double)(sides[i].end - sides[i].start) /
                          (double)(whole.end - whole.start));
            add_block(heap, holder, (struct block){sides[i], block->site, bytes});
            freed -= bytes;
        }
        block->site->block_count--;
        heap->block_count--;
        change(heap, block->site, -freed, time_ns);
        weigh(heap, holder, block->site, WEIGHT_FREED, freed, time_ns);
    }
}

/* With `is_freed`, it has not left its blocks behind but given them back. */
static void end_holder(struct heap *heap, struct holder *holder, int64_t time_ns, bool is_freed)
{
    for (struct site *site = holder->sites; site; site = site->hh.next) {
        weigh(heap, holder, site, WEIGHT_FREED, is_freed ? site->held : 0, time_ns);
        site->abandoned = is_freed ? 0 : site->held;
        change(heap, site, -site->held, time_ns);
        heap->block_count -= site->block_count;
        site->block_count = 0;
    }
    tdestroy(holder->blocks, free);
    HASH_DEL(heap->holders, holder);
    holder->end_ns = time_ns;
    holder->next = heap->ended;
    heap->ended = holder;
}

static struct holder *find_holder(const struct heap *heap, uint32_t key)
{
    struct holder *holder;
    HASH_FIND(hh, heap->holders, &key, sizeof key, holder);
    return holder;
}

static uint32_t key_of(const struct letter *letter)
{
    return letter->pid ? (uint32_t)letter->pid
                       : PROCESS_OF_MAILBOX + letter->process % PROCESS_OF_MAILBOX;
}

/* Past the limit, a new one has only its innermost place. */
static struct site *find_site(struct heap *heap, struct holder *holder, uint64_t *key,
                              uint32_t count)
{
    struct site *site;
    HASH_FIND(hh, holder->sites, key, (count + 1) * sizeof *key, site);
    if (!site && heap->site_bytes > MOST_SITE_BYTES && count > 3) {
        key[0] = 0;
        key[count = 3] = PLACE_OF(MODULE_CUT);
        HASH_FIND(hh, holder->sites, key, (count + 1) * sizeof *key, site);
    }
    if (site)
        return site;
    size_t size = (count + 1) * sizeof *key;
    site = alloc_zeroed(1, sizeof *site + size);
    site->place_count = count;
    memcpy(site->key, key, size);
    HASH_ADD_KEYPTR(hh, holder->sites, site->key, size, site);
    heap->site_bytes += sizeof *site + size;
    return site;
}

static void hold(struct heap *heap, struct holder *holder, struct block block, int64_t time_ns)
{
    /* Whatever lay there has gone, though no letter may have said so. */
    release(heap, holder, block.extent.start, block.extent.end - block.extent.start, time_ns);
    add_block(heap, holder, block);
    change(heap, block.site, block.bytes, time_ns);
    weigh(heap, holder, block.site, WEIGHT_ALLOCATED, block.bytes, time_ns);
}

static bool is_range(uint64_t start, uint64_t size)
{
    return size > 0 && size < MOST_BLOCK_BYTES && start + size > start;
}

void heap_allocate(struct heap *heap, const struct letter *letter, struct trace *trace)
{
    uint64_t address = letter->news.heap.address, size = letter->news.heap.size;
    uint64_t interval = letter->news.heap.interval, key[TRACE_MAX_PLACES + 3];
    heap->is_full |= heap->block_count >= MOST_BLOCKS;
    if (heap->block_count >= MOST_BLOCKS || !is_range(address, size) ||
        interval >= MOST_BLOCK_BYTES)
        return;
    struct holder *holder = find_holder(heap, key_of(letter));
    if (!holder) {
        holder = alloc_copy(&(struct holder){.key = key_of(letter),
                                             .pid = (uint32_t)letter->pid,
                                             .number = letter->process},
                            sizeof *holder);
        HASH_ADD(hh, heap->holders, key, sizeof holder->key, holder);
    }
    /* The innermost places are the preloaded library's own. */
    uint32_t own = 1, count = 1;
    while (own + 1 < trace->count &&
           trace->places[own] >> PLACE_ADDRESS_BITS == trace->places[0] >> PLACE_ADDRESS_BITS)
        own++;
    key[0] = letter->pid ? (uint32_t)letter->thread : 0;
    key[1] = PLACE_OF(MODULE_HEAP);
    for (uint32_t i = own < trace->count && trace->places[own] != PLACE_OF(MODULE_CUT) ? own : 0;
         i < trace->count; i++)
        key[++count] = trace->places[i];
    double chance = interval ? -expm1(-(double)size / (double)interval) : 1;
    hold(heap, holder,
         (struct block){{address, address + size},
                        find_site(heap, holder, key, count),
                        llround((double)size / chance)},
         letter->time_ns);
}

void heap_release(struct heap *heap, const struct letter *letter)
{
    const union news *news = &letter->news;
    struct holder *holder = find_holder(heap, key_of(letter));
    if (holder && letter->kind == LETTER_RELEASE)
        release(heap, holder, news->heap.address, news->heap.size, letter->time_ns);
    if (!holder || letter->kind == LETTER_RELEASE ||
        !is_range(news->move.from, news->move.old_size) ||
        !is_range(news->move.to, news->move.size))
        return;
    const struct block *old =
        extent_find(&holder->blocks, (struct extent){news->move.from, news->move.from + 1});
    if (!old)
        return;
    /* It was sampled with the chance of its first size. */
    double per_byte = (double)old->bytes / (double)(old->extent.end - old->extent.start);
    struct block moved = {
        {news->move.to, news->move.to + news->move.size},
        old->site,
        llround(fmin(per_byte * (double)news->move.size, (double)MOST_BLOCK_BYTES))};
    release(heap, holder, news->move.from, news->move.old_size, letter->time_ns);
    hold(heap, holder, moved, letter->time_ns);
}

void heap_note_start(struct heap *heap, const struct letter *letter)
{
    struct holder *holder = find_holder(heap, key_of(letter));
    heap->started_ns = letter->time_ns;
    if (holder && holder->number != letter->process && letter->news.start.how == START_LOADED)
        end_holder(heap, holder, letter->time_ns, true);
}

void heap_note_end(struct heap *heap, pid_t pid, int64_t time_ns)
{
    struct holder *holder = find_holder(heap, (uint32_t)pid);
    if (holder)
        end_holder(heap, holder, time_ns, false);
}

void heap_forget_all(struct heap *heap, int64_t now_ns)
{
    while (heap->holders)
        end_holder(heap, heap->holders, now_ns, true);
}

static void sweep_sites(struct heap *heap, struct holder *holder, bool goes_on)
{
    struct site *site, *next;
    HASH_ITER (hh, holder->sites, site, next) {
        int64_t rise = held_at_peak(heap, site) - site->sent_peak;
        weigh(heap, holder, site, rise > 0 ? WEIGHT_PEAK_RISE : WEIGHT_PEAK_FALL, llabs(rise),
              heap->peak_ns);
        site->sent_peak += rise;
        weigh(heap, holder, site, WEIGHT_ABANDONED, goes_on ? site->abandoned : 0, holder->end_ns);
        site->abandoned = goes_on ? 0 : site->abandoned;
        if (site->block_count || site->sent_peak || site->abandoned)
            continue;
        heap->site_bytes -= sizeof *site + site->hh.keylen;
        /* NOLINTNEXTLINE(clang-analyzer-*): it cannot see that only the head has no `prev` */
        HASH_DEL(holder->sites, site);
        free(site);
    }
}

void heap_sweep(struct heap *heap, int64_t now_ns, bool last)
{
    struct holder *holder, *next;
    HASH_ITER (hh, heap->holders, holder, next) {
        if (holder->pid && !last && kill((pid_t)holder->pid, 0) != 0 && errno == ESRCH)
            end_holder(heap, holder, now_ns, false);
        else
            sweep_sites(heap, holder, false);
    }
    for (struct holder **link = &heap->ended; (holder = *link);) {
        sweep_sites(heap, holder,
                    heap->started_ns > holder->end_ns || now_ns - holder->end_ns > GOES_ON_NS);
        if (holder->sites) {
            link = &holder->next;
        } else {
            *link = holder->next;
            free(holder);
        }
    }
}
