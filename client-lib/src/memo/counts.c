#include "client-lib/src/memo/counts.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>

#include "client-lib/src/host/own_memory.h"
#include "client-lib/src/host/sampler.h"

#define INDEX_MASK 0xffffffU
static_assert(MEMO_MAX_DISTINCT < INDEX_MASK, "an index plus one fits its part of a slot");

/* The library's only floating-point arithmetic is in this file. The host may trap exceptions or
 * test their flags, so on x86-64 and AArch64 the traps are masked meanwhile and the flags put back.
 */
struct environment {
    uint64_t control, status;
};

/* By hand, because fenv.h needs libm. The clobbers keep the arithmetic between the two: it starts
 * from loads and ends in stores. */
static void install(struct environment environment)
{
#if defined(__x86_64__)
    uint32_t mxcsr = (uint32_t)environment.control;
    __asm__ volatile("ldmxcsr %0" : : "m"(mxcsr) : "memory");
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0; msr fpsr, %1"
                     :
                     : "r"(environment.control), "r"(environment.status)
                     : "memory");
#else
    (void)environment;
#endif
}

/* Installs the default environment, and returns the host's. */
static struct environment hold(void)
{
    struct environment host = {0};
    struct environment quiet = {0};
#if defined(__x86_64__)
    uint32_t mxcsr;
    __asm__ volatile("stmxcsr %0" : "=m"(mxcsr));
    host.control = mxcsr;
    quiet.control = 0x1f80; /* every exception masked, rounding to nearest */
#elif defined(__aarch64__)
    __asm__ volatile("mrs %0, fpcr; mrs %1, fpsr" : "=r"(host.control), "=r"(host.status));
#endif
    install(quiet);
    return host;
}

static double number(uint64_t bits, unsigned type)
{
    if (type == MEMO_INT)
        return (int32_t)(uint32_t)bits;
    if (type == MEMO_INT64)
        return (double)(int64_t)bits;
    if (type == MEMO_FLOAT) {
        float single;
        memcpy(&single, &bits, sizeof single);
        return single;
    }
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static double larger(double a, double b)
{
    return a > b ? a : b;
}

static void widen(struct frame_memo *report, const struct memo_pair *pair)
{
    double first = number(pair->first, pair->type);
    double later = number(pair->later, pair->type);
    if (!isfinite(first) || !isfinite(later)) {
        report->max_error = report->max_relative_error = INFINITY;
        return;
    }
    double distance = __builtin_fabs(first - later);
    /* Neighbouring 64-bit integers can round to one double. */
    if (pair->type == MEMO_INT64)
        distance =
            (double)((int64_t)pair->first > (int64_t)pair->later ? pair->first - pair->later
                                                                 : pair->later - pair->first);
    double magnitude = larger(__builtin_fabs(first), __builtin_fabs(later));
    report->max_error = larger(report->max_error, distance);
    if (magnitude > 0)
        report->max_relative_error = larger(report->max_relative_error, distance / magnitude);
}

/* It takes many pairs, because masking the traps is slow. */
static void measure_errors(struct frame_memo *report, const struct memo_pair *pairs, size_t count)
{
    if (!count)
        return;
    struct environment host = hold();
    for (size_t i = 0; i < count; i++)
        widen(report, &pairs[i]);
    install(host);
}

static int open_table(struct memo_table *table, size_t values, uint64_t capacity)
{
    size_t slots = 2;
    while (slots < 2 * capacity)
        slots *= 2;
    table->slot_mask = (uint32_t)(slots - 1);
    table->capacity = (uint32_t)capacity;
    table->entry_bytes = sizeof(struct memo_entry) + values * sizeof(uint64_t);
    if (__builtin_add_overflow(slots * sizeof(uint32_t), capacity * table->entry_bytes,
                               &table->mapped_bytes))
        return -ENOMEM;
    uint32_t *memory = own_memory_map(table->mapped_bytes);
    if (!memory)
        return -errno;
    table->slots = memory;
    table->entries = (uint8_t *)(memory + slots);
    return 0;
}

int memo_counts_open(struct memo_counts *counts, const double *cull_percent, bool with_parts)
{
    struct environment host = hold();
    bool valid = *cull_percent >= 0 && *cull_percent <= 100;
    /* NOLINTNEXTLINE(bugprone-incorrect-roundings): it is not negative */
    counts->report.cull_ppb = valid ? (uint32_t)(*cull_percent * 1e7 + 0.5) : UINT32_MAX;
    install(host);
    if (counts->report.cull_ppb > MEMO_CULL_WHOLE)
        return -EINVAL;
    size_t values = (size_t)counts->report.input_count + counts->report.output_count;
    uint64_t most = counts->report.max_distinct, period = counts->report.period_calls;
    int error = open_table(&counts->table, values, most);
    if (error || !with_parts)
        return error;
    return open_table(&counts->part, values, period < most ? period : most);
}

void memo_counts_close(struct memo_counts *counts)
{
    if (counts->table.slots)
        own_memory_unmap(counts->table.slots, counts->table.mapped_bytes,
                         counts->table.counted_bytes);
    if (counts->part.slots)
        own_memory_unmap(counts->part.slots, counts->part.mapped_bytes, counts->part.counted_bytes);
}

static void recount_table(struct memo_table *table)
{
    if (table->slots)
        own_memory_recount(table->slots, table->mapped_bytes, &table->counted_bytes);
}

/* Asking takes microseconds, so it is done again only once the entries have grown by a hundredth.
 */
static void recount(struct memo_counts *counts)
{
    recount_table(&counts->table);
    recount_table(&counts->part);
    own_memory_recount(counts, sizeof *counts, &counts->counted_bytes);
    uint64_t entries = (uint64_t)counts->table.count + counts->part.count;
    counts->recount_entries = entries + entries / 100;
}

static void clear_table(struct memo_table *table, bool give_pages_back)
{
    if (table->slots &&
        (!give_pages_back || madvise(table->slots, table->mapped_bytes, MADV_DONTNEED) != 0))
        memset(table->slots, 0, ((size_t)table->slot_mask + 1) * sizeof *table->slots);
    table->calls = table->untracked = table->count = 0;
}

void memo_counts_clear_part(struct memo_counts *counts)
{
    clear_table(&counts->part, false);
}

void memo_counts_reset(struct memo_counts *counts)
{
    clear_table(&counts->table, true);
    clear_table(&counts->part, true);
    size_t options_bytes = offsetof(struct frame_memo, calls);
    memset((uint8_t *)&counts->report + options_bytes, 0, sizeof counts->report - options_bytes);
    memset(counts->cache_slots, 0, sizeof counts->cache_slots);
    counts->top_floor = counts->top_count = counts->batched = 0;
    recount(counts);
}

/* For a word or two, a call to memcmp costs more than the comparison. */
static bool are_equal(const uint64_t *a, const uint64_t *b, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        if (a[i] != b[i])
            return false;
    return true;
}

/* Counts a call. Returns its entry, or NULL if its inputs are new and the table is full. */
static struct memo_entry *add_to_table(struct memo_table *table, uint64_t hash,
                                       const uint64_t *values, unsigned inputs)
{
    table->calls++;
    uint32_t tag = (uint32_t)(hash >> 32U) << 24U;
    uint32_t at = (uint32_t)hash & table->slot_mask;
    for (uint32_t slot; (slot = table->slots[at]); at = (at + 1) & table->slot_mask) {
        struct memo_entry *entry = memo_counts_entry(table, (slot & INDEX_MASK) - 1);
        if ((slot & ~INDEX_MASK) == tag && are_equal(entry->values, values, inputs)) {
            entry->calls++;
            return entry;
        }
    }
    if (table->count == table->capacity) {
        table->untracked++;
        return NULL;
    }
    struct memo_entry *entry = memo_counts_entry(table, table->count++);
    *entry = (struct memo_entry){.calls = 1};
    memcpy(entry->values, values, table->entry_bytes - sizeof *entry);
    table->slots[at] = tag | table->count;
    return entry;
}

static uint32_t *cache_slot(struct memo_counts *counts, unsigned cache, uint64_t hash)
{
    static const uint32_t starts[MEMO_CACHES] = {0, MEMO_CACHE_ENTRIES(0),
                                                 MEMO_CACHE_ENTRIES(0) + MEMO_CACHE_ENTRIES(1)};
    return &counts->cache_slots[starts[cache] + (hash >> (64 - MEMO_CACHE_BITS(cache)))];
}

static void simulate_caches(struct memo_counts *counts, uint64_t hash)
{
    uint32_t tag = (uint32_t)hash | 1U;
    for (unsigned cache = 0; cache < MEMO_CACHES; cache++) {
        uint32_t *slot = cache_slot(counts, cache, hash);
        counts->report.cache_hits[cache] += *slot == tag;
        *slot = tag;
    }
}

/* Counts rise by one at a time, so an entry enters just as it overtakes, and `top` is exact. */
static void offer_to_top(struct memo_counts *counts, struct memo_entry *entry)
{
    if (counts->top_count < MEMO_MAX_TOP) {
        counts->top[counts->top_count++] = entry;
        entry->in_top = 1;
        return;
    }
    struct memo_entry **least = &counts->top[0];
    for (unsigned i = 1; i < MEMO_MAX_TOP; i++)
        if (counts->top[i]->calls <= (*least)->calls)
            least = &counts->top[i];
    counts->top_floor = (*least)->calls;
    if (entry->calls > counts->top_floor) {
        (*least)->in_top = 0;
        entry->in_top = 1;
        *least = entry;
    }
}

/* Lists from `next` on the outputs that differ from the entry's first, and returns their end. */
static struct memo_pair *compare_outputs(struct frame_memo *report, struct memo_entry *entry,
                                         const uint64_t *values, struct memo_pair *next)
{
    const uint64_t *first = entry->values + report->input_count;
    const uint64_t *later = values + report->input_count;
    if (are_equal(first, later, report->output_count))
        return next;
    report->inconsistent_calls++;
    report->inconsistent_inputs += entry->inconsistent_calls++ == 0;
    for (unsigned i = 0; i < report->output_count; i++)
        if (first[i] != later[i])
            *next++ = (struct memo_pair){first[i], later[i], report->output_types[i]};
    return next;
}

/* Three passes, so that each finds fetched what the one before asked for. */
void memo_counts_settle(struct memo_counts *counts)
{
    struct memo_table *table = &counts->table;
    unsigned inputs = counts->report.input_count, width = inputs + counts->report.output_count;
    uint64_t hashes[MEMO_BATCH_CALLS];
    size_t calls = counts->batched;
    counts->batched = 0;
    for (size_t i = 0; i < calls; i++) {
        hashes[i] = 0;
        for (unsigned input = 0; input < inputs; input++)
            hashes[i] = sampler_random(hashes[i] ^ counts->batch[i * width + input], 0);
        __builtin_prefetch(&table->slots[hashes[i] & table->slot_mask]);
        __builtin_prefetch(cache_slot(counts, MEMO_CACHES - 1, hashes[i]));
    }
    for (size_t i = 0; i < calls; i++) {
        uint32_t slot = table->slots[hashes[i] & table->slot_mask];
        if (slot)
            __builtin_prefetch(memo_counts_entry(table, (slot & INDEX_MASK) - 1));
        simulate_caches(counts, hashes[i]);
    }
    struct memo_pair *end = counts->differences;
    for (size_t i = 0; i < calls; i++) {
        const uint64_t *values = &counts->batch[i * width];
        if (counts->part.slots)
            add_to_table(&counts->part, hashes[i], values, inputs);
        struct memo_entry *entry = add_to_table(table, hashes[i], values, inputs);
        if (!entry)
            continue;
        if (!entry->in_top && entry->calls > counts->top_floor)
            offer_to_top(counts, entry);
        end = compare_outputs(&counts->report, entry, values, end);
    }
    measure_errors(&counts->report, counts->differences, (size_t)(end - counts->differences));
    if ((uint64_t)table->count + counts->part.count > counts->recount_entries)
        recount(counts);
}

/* Rounded up, and in two parts so that no product overflows. */
uint64_t memo_counts_least_calls(const struct memo_counts *counts, const struct memo_table *table)
{
    uint32_t cull_ppb = counts->report.cull_ppb;
    return table->calls / MEMO_CULL_WHOLE * cull_ppb +
           (table->calls % MEMO_CULL_WHOLE * cull_ppb + MEMO_CULL_WHOLE - 1) / MEMO_CULL_WHOLE;
}

/* By falling count, and then by first appearance. */
static bool precedes(const struct memo_entry *a, const struct memo_entry *b)
{
    return a->calls != b->calls ? a->calls > b->calls : a < b;
}

/* By insertion, because qsort may allocate. */
static void sort_top(struct memo_entry **top, unsigned count)
{
    for (unsigned i = 1; i < count; i++) {
        struct memo_entry *entry = top[i];
        unsigned at = i;
        for (; at > 0 && precedes(entry, top[at - 1]); at--)
            top[at] = top[at - 1];
        top[at] = entry;
    }
}

size_t memo_counts_pack(struct memo_counts *counts)
{
    struct frame_memo *report = &counts->report;
    const struct memo_table *table = &counts->table;
    report->sampled = table->calls;
    report->distinct = table->count;
    report->untracked = table->untracked;
    report->hits = table->calls - table->count - table->untracked;
    report->top_count = 0;
    sort_top(counts->top, counts->top_count);
    uint64_t least_calls = memo_counts_least_calls(counts, table);
    uint8_t *end = counts->report_rest;
    while (report->top_count < counts->top_count &&
           counts->top[report->top_count]->calls >= least_calls) {
        const struct memo_entry *entry = counts->top[report->top_count++];
        struct memo_row row = {entry->calls, entry->inconsistent_calls};
        end = mempcpy(end, &row, sizeof row);
        end = mempcpy(end, entry->values, table->entry_bytes - sizeof *entry);
    }
    end = mempcpy(end, counts->name.text, counts->name.length);
    *end++ = '\0';
    end = mempcpy(end, counts->signature.text, counts->signature.length);
    return sizeof *report + (size_t)(end - counts->report_rest);
}
