#include "daemon/model/timeline/tier.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/numbers.h"

enum {
    PAGE_BINS = 128,
    /* Threads add the last second in turn, and pollers read it again and again, so that much stays
     * unpacked. */
    HOT_MS = 1280,
    INSIDE_BYTES = 30,
    QUIET_BYTES = 48,
    SAVED_MAX_BINS = 1 << 24,
    PACKED_BIN_MOST_BYTES = 2 * VARINT_MAX_BYTES + 1,
};

#define TIME_MAX_MS (INT64_C(1) << 52)

/* A quiet job's packed pages fit in `inside`, so that a crowd of them does not churn the heap. */
struct page {
    uint16_t packed_size; /* 0: it is open */
    uint8_t inside[INSIDE_BYTES];
    void *outside; /* an open page's bins, or NULL while all are zero; or a longer packing */
};

/* Each code gives the next bins from the one before. Any other code is a change of busy time. */
enum { CODE_REPEAT, CODE_BOTH };

/* Returns how many bytes it wrote. */
static size_t pack_bins(uint8_t *start, const struct bin *bins, size_t count)
{
    uint8_t *at = start;
    struct bin last = {0};
    for (size_t i = 0; i < count;) {
        uint64_t busy = zigzag(bins[i].busy_ns - last.busy_ns);
        uint64_t alive = zigzag(bins[i].alive_ns - last.alive_ns);
        size_t from = i;
        last = bins[i++];
        if (alive != 0 || busy == UINT64_MAX) {
            at = varint_write(varint_write(varint_write(at, CODE_BOTH), busy), alive);
        } else if (busy != 0) {
            at = varint_write(at, busy + CODE_BOTH);
        } else {
            while (i < count && bins[i].busy_ns == last.busy_ns &&
                   bins[i].alive_ns == last.alive_ns)
                i++;
            at = varint_write(varint_write(at, CODE_REPEAT), i - from - 1);
        }
    }
    return (size_t)(at - start);
}

static void unpack_bins(struct reader *in, struct bin *bins, size_t count)
{
    struct bin last = {0};
    for (size_t i = 0; i < count;) {
        uint64_t code = reader_get(in);
        size_t end = i + 1;
        if (code == CODE_REPEAT) {
            end += reader_bounded(in, count - end);
        } else if (code == CODE_BOTH) {
            last.busy_ns += unzigzag(reader_get(in));
            last.alive_ns += unzigzag(reader_get(in));
        } else {
            last.busy_ns += unzigzag(code - CODE_BOTH);
        }
        while (i < end)
            bins[i++] = last;
    }
}

static bool has_open_bins(const struct page *page)
{
    return page->packed_size == 0 && page->outside;
}

static void page_unpack(const struct page *page, struct bin bins[PAGE_BINS])
{
    struct reader in = reader_of(page->outside ? page->outside : page->inside, page->packed_size);
    unpack_bins(&in, bins, PAGE_BINS);
}

static int64_t divide_down(int64_t value, int64_t divisor)
{
    return value / divisor - (value % divisor < 0);
}

static int64_t page_start_ms(const struct tier *tier, size_t place)
{
    return (tier->first_page + (int64_t)place) * PAGE_BINS * tier->width_ms;
}

static void pack_open_page(struct page *page, size_t most_bytes)
{
    if (!has_open_bins(page))
        return;
    uint8_t packed[PAGE_BINS * PACKED_BIN_MOST_BYTES];
    size_t size = pack_bins(packed, page->outside, PAGE_BINS);
    if (size > most_bytes)
        return;
    free(page->outside);
    *page = (struct page){.packed_size = (uint16_t)size};
    if (size <= INSIDE_BYTES)
        memcpy(page->inside, packed, size);
    else
        page->outside = alloc_copy(packed, size);
}

void tier_pack(struct tier *tier)
{
    for (; tier->packed_pages < tier->page_count; tier->packed_pages++)
        pack_open_page(&tier->pages[tier->packed_pages], SIZE_MAX);
}

/* `now_ms` is where the newest addition ends. A quiet page reads as fast packed as open, so each
 * hot one is tried once, when it is no longer the newest. */
static void pack_cold_pages(struct tier *tier, int64_t now_ms)
{
    size_t *cold = &tier->packed_pages;
    for (; *cold + 1 < tier->page_count && page_start_ms(tier, *cold + 1) + HOT_MS <= now_ms;
         ++*cold)
        pack_open_page(&tier->pages[*cold], SIZE_MAX);
    int64_t newest = tier->first_page + (int64_t)tier->page_count - 1;
    tier->tried_page = max_i64(tier->tried_page, tier->first_page + (int64_t)*cold);
    for (; tier->width_ms == 1 && tier->tried_page < newest; tier->tried_page++)
        pack_open_page(&tier->pages[tier->tried_page - tier->first_page], QUIET_BYTES);
}

static void cover_page(struct tier *tier, int64_t number)
{
    if (tier->page_count == 0)
        tier->first_page = number;
    size_t held = tier->page_count;
    size_t earlier = (size_t)max_i64(tier->first_page - number, 0);
    size_t wanted = earlier ? held + earlier : (size_t)(number - tier->first_page) + 1;
    tier->pages = alloc_extend(tier->pages, &tier->page_count, wanted, sizeof *tier->pages);
    if (earlier) {
        memmove(tier->pages + earlier, tier->pages, held * sizeof *tier->pages);
        memset(tier->pages, 0, earlier * sizeof *tier->pages);
        tier->first_page = number;
        tier->packed_pages = 0;
    }
}

/* A bin to write to. The rest of its page follows. */
static struct bin *open_bin(struct tier *tier, int64_t index)
{
    int64_t number = divide_down(index, PAGE_BINS);
    if ((uint64_t)(number - tier->first_page) >= tier->page_count)
        cover_page(tier, number);
    size_t place = (size_t)(number - tier->first_page);
    struct page *page = &tier->pages[place];
    if (!has_open_bins(page)) {
        struct bin *bins = alloc_zeroed(PAGE_BINS, sizeof *bins);
        if (page->packed_size > 0)
            page_unpack(page, bins);
        free(page->outside);
        *page = (struct page){.outside = bins};
        if (place < tier->packed_pages)
            tier->packed_pages = place;
    }
    return (struct bin *)page->outside + (index - number * PAGE_BINS);
}

struct bin bin_share(struct bin bin, int64_t part_ms, int64_t bin_ms)
{
    if (part_ms >= bin_ms)
        return bin;
    if (part_ms <= 0 || bin.alive_ns == 0)
        return (struct bin){0};
    uint64_t alive_ns =
        (uint64_t)((unsigned __int128)bin.alive_ns * (uint64_t)part_ms / (uint64_t)bin_ms);
    return (struct bin){(uint64_t)((unsigned __int128)bin.busy_ns * alive_ns / bin.alive_ns),
                        alive_ns};
}

/* For a run whose bins each lie inside one of the others. */
static void gather(const struct bin_run *run, int64_t from_ms, int64_t until_ms, int64_t width_ms,
                   struct bin *bins)
{
    const struct bin *at = run->bins + (from_ms - run->start_ms) / run->bin_ms;
    const struct bin *end = run->bins + (until_ms - run->start_ms) / run->bin_ms;
    int64_t per_bin = width_ms / run->bin_ms;
    while (per_bin == 1 && at < end)
        bins_accumulate(bins++, at++, 1);
    for (int64_t take = (floor_to(from_ms, width_ms) + width_ms - from_ms) / run->bin_ms; at < end;
         at += take, take = per_bin) {
        take = min_i64(take, end - at);
        bins_accumulate(bins++, at, (size_t)take);
    }
}

void bin_run_pour(const struct bin_run *run, int64_t from_ms, int64_t until_ms, int64_t width_ms,
                  struct bin *bins)
{
    if (width_ms % run->bin_ms == 0 && run->start_ms % run->bin_ms == 0 &&
        from_ms % run->bin_ms == 0) {
        gather(run, from_ms, until_ms, width_ms, bins);
        return;
    }
    for (int64_t at_ms = from_ms, edge_ms = floor_to(from_ms, width_ms); at_ms < until_ms;) {
        int64_t source = (at_ms - run->start_ms) / run->bin_ms;
        int64_t start_ms = run->start_ms + source * run->bin_ms;
        int64_t next_ms = min_i64(edge_ms + width_ms, start_ms + run->bin_ms);
        struct bin before = bin_share(run->bins[source], at_ms - start_ms, run->bin_ms);
        struct bin after = bin_share(run->bins[source], next_ms - start_ms, run->bin_ms);
        bins->busy_ns += after.busy_ns - before.busy_ns;
        bins->alive_ns += after.alive_ns - before.alive_ns;
        at_ms = next_ms;
        if (at_ms == edge_ms + width_ms) {
            edge_ms = at_ms;
            bins++;
        }
    }
}

void tier_expect(struct tier *tier, const struct bin_run *run)
{
    if (bin_run_end_ms(run) > tier->floor_ms)
        tier->changed_from_ms =
            min_i64(tier->changed_from_ms, max_i64(run->start_ms, tier->floor_ms));
}

void tier_add(struct tier *tier, const struct bin_run *run)
{
    int64_t at_ms = max_i64(run->start_ms, tier->floor_ms), end_ms = bin_run_end_ms(run);
    int64_t page_ms = PAGE_BINS * tier->width_ms;
    if (at_ms >= end_ms)
        return;
    while (at_ms < end_ms) {
        int64_t next_ms = min_i64(floor_to(at_ms, page_ms) + page_ms, end_ms);
        bin_run_pour(run, at_ms, next_ms, tier->width_ms,
                     open_bin(tier, divide_down(at_ms, tier->width_ms)));
        at_ms = next_ms;
    }
    tier_expect(tier, run);
    pack_cold_pages(tier, max_i64(end_ms, page_start_ms(tier, tier->page_count - 1)));
}

void tier_init(struct tier *tier, int64_t width_ms)
{
    *tier =
        (struct tier){.width_ms = width_ms, .floor_ms = -TIME_MAX_MS, .changed_from_ms = INT64_MAX};
}

static void drop_pages(struct tier *tier, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(tier->pages[i].outside);
    tier->page_count -= count;
    memmove(tier->pages, tier->pages + count, tier->page_count * sizeof *tier->pages);
    tier->first_page += (int64_t)count;
    tier->packed_pages = tier->packed_pages > count ? tier->packed_pages - count : 0;
}

void tier_clear(struct tier *tier)
{
    if (tier->page_count)
        drop_pages(tier, tier->page_count);
    free(tier->pages);
    tier->pages = NULL;
}

void tier_forget_before(struct tier *tier, int64_t floor_ms)
{
    if (floor_ms <= tier->floor_ms)
        return;
    tier->floor_ms = floor_ms;
    int64_t old = divide_down(floor_ms, tier->width_ms * PAGE_BINS) - tier->first_page;
    /* Dropping moves the whole list, so it waits for a share of that. */
    if (old > (int64_t)tier->page_count / 64 && tier->page_count)
        drop_pages(tier, (size_t)min_i64(old, (int64_t)tier->page_count));
}

bool tier_split(struct tier *tier, int64_t until_ms, size_t least_bytes, struct tier *out)
{
    size_t count = 0, size = 0;
    for (; count < tier->packed_pages && page_start_ms(tier, count + 1) <= until_ms; count++)
        size += tier->pages[count].packed_size;
    if (size < least_bytes)
        return false;
    *out = *tier;
    out->pages = memcpy(alloc_extend(NULL, &(size_t){0}, count, sizeof *out->pages), tier->pages,
                        count * sizeof *out->pages);
    out->page_count = out->packed_pages = count;
    memset(tier->pages, 0, count * sizeof *tier->pages);
    drop_pages(tier, count);
    tier->pages = alloc_shrink(tier->pages, tier->page_count, sizeof *tier->pages);
    return true;
}

int64_t tier_start_ms(const struct tier *tier)
{
    return page_start_ms(tier, 0);
}

int64_t tier_end_ms(const struct tier *tier)
{
    return page_start_ms(tier, tier->page_count);
}

/* NULL if they are all zero. */
static const struct bin *page_bins(const struct page *page, struct bin room[PAGE_BINS])
{
    if (page->packed_size == 0)
        return page->outside;
    page_unpack(page, room);
    return room;
}

void tier_read(const struct tier *tier, int64_t start_ms, int64_t bin_ms, size_t count,
               struct bin *out)
{
    int64_t per_bin = bin_ms / tier->width_ms;
    int64_t first = start_ms / tier->width_ms;
    int64_t index = max_i64(first, tier->first_page * PAGE_BINS);
    int64_t end = min_i64(first + per_bin * (int64_t)count,
                          (tier->first_page + (int64_t)tier->page_count) * PAGE_BINS);
    bool copies_all = per_bin == 1 && end - index == (int64_t)count;
    if (!copies_all)
        memset(out, 0, count * sizeof *out);
    while (index < end) {
        int64_t number = divide_down(index, PAGE_BINS);
        int64_t stop = min_i64(end, (number + 1) * PAGE_BINS);
        struct bin room[PAGE_BINS];
        const struct bin *bins = page_bins(&tier->pages[number - tier->first_page], room);
        size_t size = (size_t)(stop - index) * sizeof *out;
        if (bins && per_bin == 1)
            memcpy(out + (index - first), bins + (index - number * PAGE_BINS), size);
        else if (copies_all)
            memset(out + (index - first), 0, size);
        while (bins && per_bin > 1 && index < stop) {
            int64_t target = (index - first) / per_bin;
            int64_t next = min_i64(stop, first + (target + 1) * per_bin);
            bins_accumulate(out + target, bins + (index - number * PAGE_BINS),
                            (size_t)(next - index));
            index = next;
        }
        index = stop;
    }
}

void tier_widen(struct tier *tier, int64_t width_ms)
{
    struct tier narrow = *tier;
    tier_init(tier, width_ms);
    tier_merge(tier, &narrow);
    tier_clear(&narrow);
}

void tier_merge(struct tier *tier, const struct tier *other)
{
    for (size_t i = 0; i < other->page_count; i++) {
        struct bin room[PAGE_BINS];
        struct bin_run run = {page_start_ms(other, i), other->width_ms, PAGE_BINS, NULL, NULL};
        if (bin_run_end_ms(&run) > tier->floor_ms && (run.bins = page_bins(&other->pages[i], room)))
            tier_add(tier, &run);
    }
}

static void save_bins(struct tier *tier, const struct bin_run *more, int64_t first, int64_t end,
                      struct bytes *out)
{
    size_t count = (size_t)(end - first);
    int64_t width_ms = tier->width_ms, from_ms = max_i64(more->start_ms, first * width_ms);
    struct bin *bins = alloc_resize(NULL, count, sizeof *bins);
    tier_read(tier, first * width_ms, width_ms, count, bins);
    if (more->count > 0 && from_ms < bin_run_end_ms(more))
        bin_run_pour(more, from_ms, bin_run_end_ms(more), width_ms,
                     bins + (from_ms / width_ms - first));
    bytes_put(out, count);
    uint8_t *room = bytes_reserve(out, count * PACKED_BIN_MOST_BYTES);
    out->size += pack_bins(room, bins, count);
    free(bins);
    tier->changed_from_ms = INT64_MAX;
}

void tier_save(struct tier *tier, enum save_scope scope, int64_t end_ms, struct bytes *out)
{
    int64_t width_ms = tier->width_ms;
    int64_t from_ms = max_i64(page_start_ms(tier, 0), tier->floor_ms);
    if (scope == SAVE_CHANGES)
        from_ms = max_i64(from_ms, tier->changed_from_ms);
    int64_t end = divide_down(end_ms - 1, width_ms) + 1;
    int64_t first = tier->page_count ? min_i64(divide_down(from_ms, width_ms), end) : end;
    bytes_put(out, (uint64_t)width_ms);
    bytes_put_signed(out, tier->floor_ms);
    bytes_put_signed(out, first);
    save_bins(tier, &(struct bin_run){0}, first, end, out);
}

void tier_save_news(struct tier *tier, const struct bin_run *more, int64_t end_ms,
                    struct bytes *out)
{
    save_bins(tier, more, divide_down(tier->changed_from_ms, tier->width_ms),
              divide_down(end_ms - 1, tier->width_ms) + 1, out);
}

struct bin_run tier_compare_news(const struct tier *tier, int64_t end_ms, struct reader *in)
{
    size_t count = reader_bounded(in, SAVED_MAX_BINS);
    int64_t start_ms = ceil_to(end_ms, tier->width_ms) - (int64_t)count * tier->width_ms;
    struct bin *bins = alloc_resize(NULL, 2 * count, sizeof *bins);
    struct bin *held = bins + count;
    unpack_bins(in, bins, count);
    tier_read(tier, start_ms, tier->width_ms, count, held);
    for (size_t i = 0; i < count; i++)
        bins[i] =
            (struct bin){bins[i].busy_ns - held[i].busy_ns, bins[i].alive_ns - held[i].alive_ns};
    return (struct bin_run){start_ms, tier->width_ms, count, bins, NULL};
}

struct tier_extent tier_read_extent(struct reader *in)
{
    struct tier_extent extent = {.width_ms =
                                     (int64_t)reader_bounded(in, (size_t)TIME_MAX_MS / PAGE_BINS)};
    extent.floor_ms = reader_signed(in);
    extent.first = reader_signed(in);
    extent.count = reader_bounded(in, SAVED_MAX_BINS);
    if (extent.width_ms == 0 || extent.floor_ms < -TIME_MAX_MS || extent.floor_ms > TIME_MAX_MS)
        reader_fail(in);
    return extent;
}

void tier_restore(struct tier *tier, struct tier_extent extent, struct reader *in)
{
    /* Widening changes every bin, so a save with another width holds them all. */
    if (extent.width_ms != tier->width_ms) {
        tier_clear(tier);
        tier_init(tier, extent.width_ms);
    }
    tier_forget_before(tier, extent.floor_ms);
    struct bin *bins = alloc_resize(NULL, extent.count, sizeof *bins);
    unpack_bins(in, bins, extent.count);
    for (size_t i = 0; i < extent.count; i++)
        *open_bin(tier, extent.first + (int64_t)i) = bins[i];
    free(bins);
    pack_cold_pages(tier, (extent.first + (int64_t)extent.count) * tier->width_ms);
}
