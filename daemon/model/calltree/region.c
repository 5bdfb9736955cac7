#include "daemon/model/calltree/region.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/numbers.h"
#include "proto/shared/histogram.h"

enum {
    SAVED_NAME = 1,
    SAVED_TOTALS = 2,
    SAVED_HISTOGRAM = 4,
    SAVED_SHARES = 8,
    SAVED_ALL = 15,
    SAVED_OPEN_SELF = 16,    /* beside the totals of a region that is open, if it is known */
    SAVED_UNEXPLAINED = 32,  /* beside the totals, unless it is 0 */
    SAVED_AMOUNTS = 64,      /* likewise */
    SAVED_IDLE_SHARES = 128, /* beside the shares, unless the region has no idle time */
};

void region_free(struct region *region)
{
    free(region->name);
    free(region->histogram.counts);
    free(region->shares);
    *region = (struct region){0};
}

static inline void count_spans(struct region_totals *totals, const struct region_totals *more)
{
    if (more->count > 0 && (totals->count == 0 || more->min_ns < totals->min_ns))
        totals->min_ns = more->min_ns;
    if (more->count > 0 && more->max_ns > totals->max_ns)
        totals->max_ns = more->max_ns;
    totals->count += more->count;
    totals->total_ns += more->total_ns;
    totals->self_ns += more->self_ns;
}

void region_totals_add(struct region_totals *totals, const struct region_totals *more)
{
    count_spans(totals, more);
    totals->open_ns += more->open_ns;
    totals->open_self_ns = totals->open_self_ns < 0 || more->open_self_ns < 0
                               ? UNMEASURED
                               : wrapping_add(totals->open_self_ns, more->open_self_ns);
    totals->cpu_ns = wrapping_add(totals->cpu_ns, more->cpu_ns);
    totals->vmem_kb = wrapping_add(totals->vmem_kb, more->vmem_kb);
    totals->rss_kb = wrapping_add(totals->rss_kb, more->rss_kb);
    totals->unexplained_vmem_kb =
        wrapping_add(totals->unexplained_vmem_kb, more->unexplained_vmem_kb);
    totals->unexplained_rss_kb = wrapping_add(totals->unexplained_rss_kb, more->unexplained_rss_kb);
    for (size_t kind = 0; kind < AMOUNT_KINDS; kind++)
        totals->amounts[kind] += more->amounts[kind];
}

void region_add_spans(struct region *region, uint64_t count, uint64_t duration_ns, uint64_t self_ns)
{
    unsigned bucket = histogram_bucket(duration_ns);
    count_spans(&region->totals, &(struct region_totals){.count = count,
                                                         .total_ns = count * duration_ns,
                                                         .self_ns = count * self_ns,
                                                         .min_ns = duration_ns,
                                                         .max_ns = duration_ns});
    *histogram_cover(&region->histogram, bucket, bucket) += count;
    region->changed = region->histogram_changed = true;
}

bool region_owns_change(int64_t change_kb, int64_t unexplained_kb)
{
    enum { NOISE_KB = 64 };
    return fabs((double)unexplained_kb) <= NOISE_KB + fabs((double)change_kb) / 10;
}

uint64_t region_self_ns(const struct region_totals *totals)
{
    return totals->self_ns + (uint64_t)max_i64(totals->open_self_ns, 0);
}

void region_add_share(struct region *region, struct region_share share)
{
    if (region->share_count == 0 ||
        region->shares[region->share_count - 1].thread != share.thread) {
        region->shares = alloc_grow(region->shares, region->share_count, sizeof share);
        region->shares[region->share_count++] = (struct region_share){.thread = share.thread};
    }
    struct region_share *last = &region->shares[region->share_count - 1];
    last->count += share.count;
    last->self_ns += share.self_ns;
    last->idle_ns += share.idle_ns;
    last->max_ns = share.max_ns > last->max_ns ? share.max_ns : last->max_ns;
}

static int compare_thread(const void *key, const void *element)
{
    return COMPARE(*(const size_t *)key, ((const struct region_share *)element)->thread);
}

const struct region_share *region_find_share(const struct region *region, size_t thread)
{
    if (region->share_count == 0)
        return NULL;
    return bsearch(&thread, region->shares, region->share_count, sizeof *region->shares,
                   compare_thread);
}

uint64_t *histogram_cover(struct histogram *histogram, unsigned first, unsigned last)
{
    unsigned from = histogram->size && histogram->first < first ? histogram->first : first;
    unsigned end = histogram->size && histogram->first + histogram->size > last
                       ? histogram->first + histogram->size
                       : last + 1;
    if (end - from != histogram->size) {
        uint64_t *counts = alloc_zeroed(end - from, sizeof *counts);
        if (histogram->size)
            memcpy(counts + (histogram->first - from), histogram->counts,
                   histogram->size * sizeof *counts);
        free(histogram->counts);
        *histogram = (struct histogram){counts, from, end - from};
    }
    return histogram->counts + (first - from);
}

void region_merge(struct region *region, const struct region *other)
{
    const struct histogram *more = &other->histogram;
    region->flags |= other->flags;
    region_totals_add(&region->totals, &other->totals);
    if (more->size == 0)
        return;
    uint64_t *counts =
        histogram_cover(&region->histogram, more->first, more->first + more->size - 1);
    for (unsigned i = 0; i < more->size; i++)
        counts[i] += more->counts[i];
}

double region_quantile_ns(const struct region *region, double share)
{
    const struct histogram *histogram = &region->histogram;
    double spans = 0;
    for (unsigned i = 0; i < histogram->size; i++)
        spans += (double)histogram->counts[i];
    if (spans == 0 || region->totals.count == 0)
        return NAN;
    /* The nudge keeps a product like 0.07 * 100 from rounding up to the next rank. */
    double rank = fmax(ceil(share * spans * (1 - 1e-12)), 1);
    unsigned i = 0;
    for (; i + 1 < histogram->size && rank > (double)histogram->counts[i]; i++)
        rank -= (double)histogram->counts[i];
    double middle_ns = (double)histogram_middle_ns(histogram->first + i);
    return fmin(fmax(middle_ns, (double)region->totals.min_ns), (double)region->totals.max_ns);
}

#define TOTAL(member) FIELD(struct region_totals, member)
#define SHARE(...) FIELD(struct region_share, __VA_ARGS__)

/* In the place of self_ns stands the rest of total_ns, which is mostly 0. */
static const struct field totals_fields[] = {
    TOTAL(count),   TOTAL(total_ns), TOTAL(self_ns), TOTAL(min_ns), TOTAL(max_ns),
    TOTAL(open_ns), TOTAL(cpu_ns),   TOTAL(vmem_kb), TOTAL(rss_kb), {0}};
static const struct field unexplained_fields[] = {
    TOTAL(unexplained_vmem_kb), TOTAL(unexplained_rss_kb), {0}};
static const struct field share_fields[] = {
    SHARE(thread, .most = FRAME_MAX_THREADS - 1), SHARE(count), SHARE(self_ns), SHARE(max_ns), {0}};

static void restore_shares(struct region *region, struct reader *in)
{
    region->share_count = 0;
    for (size_t left = reader_bounded(in, FRAME_MAX_THREADS); left > 0; left--) {
        struct region_share share = {0};
        fields_load(&share, share_fields, in);
        region_add_share(region, share);
    }
}

void region_save(struct region *region, enum save_scope scope, struct bytes *out)
{
    unsigned parts = scope != SAVE_CHANGES
                         ? SAVED_ALL
                         : region->named * SAVED_NAME + region->changed * SAVED_TOTALS +
                               region->histogram_changed * (SAVED_HISTOGRAM + SAVED_SHARES);
    if ((parts & SAVED_TOTALS) && region->totals.open_ns && region->totals.open_self_ns >= 0)
        parts |= SAVED_OPEN_SELF;
    if ((parts & SAVED_TOTALS) &&
        (region->totals.unexplained_vmem_kb || region->totals.unexplained_rss_kb))
        parts |= SAVED_UNEXPLAINED;
    size_t amounts = parts & SAVED_TOTALS ? AMOUNT_KINDS : 0;
    while (amounts > 0 && region->totals.amounts[amounts - 1] == 0)
        amounts--;
    parts |= amounts ? SAVED_AMOUNTS : 0;
    if ((parts & SAVED_SHARES) && region->totals.amounts[AMOUNT_IDLE_NS])
        parts |= SAVED_IDLE_SHARES;
    bytes_put(out, parts);
    if (parts & SAVED_NAME) {
        bytes_put_text(out, region->name);
        bytes_put(out, region->flags);
    }
    if (parts & SAVED_TOTALS) {
        struct region_totals totals = region->totals;
        totals.self_ns = totals.total_ns - totals.self_ns;
        fields_save(&totals, totals_fields, out);
    }
    if (parts & SAVED_OPEN_SELF)
        bytes_put_signed(out, region->totals.open_self_ns);
    if (parts & SAVED_UNEXPLAINED)
        fields_save(&region->totals, unexplained_fields, out);
    if (parts & SAVED_AMOUNTS)
        bytes_put(out, amounts);
    for (size_t kind = 0; kind < amounts; kind++)
        bytes_put(out, region->totals.amounts[kind]);
    if (parts & SAVED_HISTOGRAM) {
        bytes_put(out, region->histogram.first);
        bytes_put(out, region->histogram.size);
        for (unsigned i = 0; i < region->histogram.size; i++)
            bytes_put(out, region->histogram.counts[i]);
    }
    if (parts & SAVED_SHARES) {
        bytes_put(out, region->share_count);
        for (size_t i = 0; i < region->share_count; i++)
            fields_save(&region->shares[i], share_fields, out);
    }
    for (size_t i = 0; (parts & SAVED_IDLE_SHARES) && i < region->share_count; i++)
        bytes_put(out, region->shares[i].idle_ns);
    region->named = region->changed = region->histogram_changed = false;
}

void region_restore(struct region *region, struct reader *in)
{
    size_t parts = reader_bounded(in, 2 * SAVED_IDLE_SHARES - 1);
    if (parts & SAVED_NAME) {
        reader_text(in, &region->name);
        region->flags = (unsigned)reader_get(in);
    }
    if (parts & SAVED_TOTALS) {
        region->totals = (struct region_totals){0};
        fields_load(&region->totals, totals_fields, in);
        region->totals.self_ns = region->totals.total_ns - region->totals.self_ns;
        region->totals.open_self_ns = region->totals.open_ns ? UNMEASURED : 0;
    }
    if (parts & SAVED_OPEN_SELF)
        region->totals.open_self_ns = reader_signed(in);
    if (parts & SAVED_UNEXPLAINED)
        fields_load(&region->totals, unexplained_fields, in);
    size_t amounts = parts & SAVED_AMOUNTS ? reader_bounded(in, AMOUNT_KINDS) : 0;
    for (size_t kind = 0; kind < amounts; kind++)
        region->totals.amounts[kind] = reader_get(in);
    if (parts & SAVED_HISTOGRAM) {
        struct histogram *histogram = &region->histogram;
        histogram->first = (unsigned)reader_bounded(in, HISTOGRAM_BUCKETS - 1);
        histogram->size = (unsigned)reader_bounded(in, HISTOGRAM_BUCKETS - histogram->first);
        histogram->counts = alloc_resize(histogram->counts, histogram->size, sizeof(uint64_t));
        for (unsigned i = 0; i < histogram->size; i++)
            histogram->counts[i] = reader_get(in);
    }
    if (parts & SAVED_SHARES)
        restore_shares(region, in);
    for (size_t i = 0; (parts & SAVED_IDLE_SHARES) && i < region->share_count; i++)
        region->shares[i].idle_ns = reader_get(in);
}
