#include "client-lib/src/memo/profile.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client-lib/src/host/clock.h"
#include "client-lib/src/session/session.h"

#define REPORT_INTERVAL_NS NS_PER_S
/* In one interval. More would crowd events out of the journal, and the next report covers them. */
enum { MAX_PERIOD_REPORTS = 100 };

static void begin(millimon_memo *memo, pid_t child)
{
    memo->sampler = (struct sampler){.mode = memo->settings.sampling,
                                     .one_in = memo->settings.sampling_one_in,
                                     .seed = sampler_seed()};
    memo_files_init(&memo->files, &memo->settings, sampler_seed(), child);
    /* A function that was never called is worth a report, but not one from every child. */
    memo->unwritten = memo->unsent = !child;
    memo->sent_calls = 0;
    memo->due_ns = 0;
    memo->period_reports = 0;
    memo->calls_in_period = 0;
    memo->batch.count = 0;
}

static int open_tables(millimon_memo *memo)
{
    const struct memo_settings *settings = &memo->settings;
    uint32_t capacity = settings->max_distinct;
    int error = memo_table_open(&memo->tally.table, &settings->shape, capacity);
    if (error || !settings->period_calls || !*settings->path)
        return error;
    if (settings->period_calls < capacity)
        capacity = (uint32_t)settings->period_calls;
    return memo_table_open(&memo->part, &settings->shape, capacity);
}

int memo_profile_open(const millimon_memo_options *options, millimon_memo **out)
{
    millimon_memo *memo =
        mmap(NULL, sizeof *memo, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memo == MAP_FAILED)
        return -ENOMEM;
    int error = memo_settings_load(&memo->settings, options);
    if (!error)
        error = open_tables(memo);
    if (error) {
        memo_profile_close(memo);
        return error;
    }
    uint32_t bits = memo->settings.approximation_bits;
    memo->input_mask = bits < 64 ? UINT64_MAX << bits : 0;
    begin(memo, 0);
    *out = memo;
    return 0;
}

void memo_profile_close(millimon_memo *memo)
{
    memo_table_close(&memo->part);
    memo_table_close(&memo->tally.table);
    munmap(memo, sizeof *memo);
}

static void count_batch(millimon_memo *memo)
{
    struct memo_batch *batch = &memo->batch;
    memo_tally_add(&memo->tally, &memo->settings.shape, batch);
    for (unsigned i = 0; memo->part.slots && i < batch->count; i++)
        memo_table_add(&memo->part, batch->hashes[i], &batch->values[i * memo->part.values]);
    batch->count = 0;
}

static void fill_fixed(struct frame_memo *fixed, const struct memo_settings *settings,
                       const struct memo_tally *tally)
{
    const struct memo_shape *shape = &settings->shape;
    *fixed = (struct frame_memo){
        .sampling = settings->sampling,
        .sampling_one_in = settings->sampling_one_in,
        .period_calls = settings->period_calls,
        .cull_ppb = settings->cull_ppb,
        .approximation_bits = settings->approximation_bits,
        .max_distinct = settings->max_distinct,
        .input_count = (uint8_t)shape->inputs,
        .output_count = (uint8_t)shape->outputs,
        .sampled = tally->table.calls,
        .distinct = tally->table.count,
        .hits = memo_table_hits(&tally->table),
        .untracked = tally->table.untracked,
        .inconsistent_calls = tally->inconsistent_calls,
        .inconsistent_inputs = tally->inconsistent_inputs,
        .max_error = tally->error.absolute,
        .max_relative_error = tally->error.relative,
    };
    memcpy(fixed->input_types, shape->types, shape->inputs);
    memcpy(fixed->output_types, shape->types + shape->inputs, shape->outputs);
    memcpy(fixed->cache_hits, tally->cache_hits, sizeof fixed->cache_hits);
}

/* Returns the frame's size. Its header, index, flags and calls are left to the caller. */
static size_t build_frame(struct memo_frame *frame, const struct memo_settings *settings,
                          struct memo_tally *tally)
{
    fill_fixed(&frame->fixed, settings, tally);
    memo_tally_sort_top(tally);
    uint64_t least_calls = memo_table_cull_calls(&tally->table, settings->cull_ppb);
    uint8_t *end = frame->rest;
    for (unsigned i = 0; i < tally->top_count && tally->top[i]->calls >= least_calls; i++) {
        const struct memo_entry *entry = tally->top[i];
        struct memo_row row = {entry->calls, entry->inconsistent_calls};
        end = mempcpy(end, &row, sizeof row);
        end = mempcpy(end, entry->values, tally->table.values * sizeof *entry->values);
        frame->fixed.top_count++;
    }
    end = mempcpy(end, settings->name.text, settings->name.length);
    *end++ = '\0';
    end = mempcpy(end, settings->signature.text, settings->signature.length);
    return sizeof frame->fixed + (size_t)(end - frame->rest);
}

static void send_report(millimon_memo *memo, uint32_t flags)
{
    count_batch(memo);
    bool sampling = memo->settings.sampling != MILLIMON_SAMPLING_OFF;
    uint64_t calls = sampling ? LOAD(memo->sampler.calls) : memo->tally.table.calls;
    bool news = memo->unsent || calls != memo->sent_calls || (flags && calls);
    if (!news)
        return;
    size_t size = build_frame(&memo->frame, &memo->settings, &memo->tally);
    memo->frame.fixed.index = memo->index;
    memo->frame.fixed.flags = flags;
    memo->frame.fixed.calls = calls;
    session_record(&memo->frame, FRAME_MEMO, size);
    memo->sent_calls = calls;
    memo->unsent = false;
}

static void send_if_due(millimon_memo *memo)
{
    int64_t now_ns = clock_now_ns();
    if (now_ns < memo->due_ns)
        return;
    uint64_t sent_before = memo->sent_calls;
    send_report(memo, 0);
    memo->period_reports = 0;
    if (memo->sent_calls != sent_before)
        memo->due_ns = now_ns + REPORT_INTERVAL_NS;
}

/* Files take as long as they take, so other threads are told to wait. */
static void write_table(millimon_memo *memo,
                        void (*write)(struct memo_files *, const struct memo_table *))
{
    sigset_t previous;
    signals_hold(&previous);
    latch_set_slow(&memo->latch, true);
    count_batch(memo);
    write(&memo->files, memo->part.slots ? &memo->part : &memo->tally.table);
    latch_set_slow(&memo->latch, false);
    signals_release(&previous);
}

static void start_period(millimon_memo *memo)
{
    memo->calls_in_period = 0;
    if (!memo->part.slots)
        return;
    write_table(memo, memo_files_write_part);
    memo_table_clear(&memo->part);
}

static void end_period(millimon_memo *memo)
{
    send_if_due(memo);
    if (memo->period_reports < MAX_PERIOD_REPORTS) {
        memo->period_reports++;
        send_report(memo, 0);
    }
}

static uint64_t raw_bits(const void *value, unsigned type)
{
    uint64_t wide = 0;
    uint32_t narrow = 0;
    if (UNLIKELY(!value))
        return 0;
    if (type == MEMO_DOUBLE || type == MEMO_INT64)
        memcpy(&wide, value, sizeof wide);
    else
        memcpy(&narrow, value, sizeof narrow);
    return wide | narrow;
}

static void add_locked(millimon_memo *memo, const void *const *values)
{
    /* As in MemoiProf, a part waits for the next call, so the last period goes to PATH itself. */
    uint64_t period_calls = memo->settings.period_calls;
    if (UNLIKELY(period_calls && memo->calls_in_period == period_calls))
        start_period(memo);

    const struct memo_shape *shape = &memo->settings.shape;
    unsigned count = shape->inputs + shape->outputs;
    uint64_t *bits = &memo->batch.values[memo->batch.count++ * count];
    for (unsigned i = 0; i < count; i++)
        bits[i] = raw_bits(values ? values[i] : NULL, shape->types[i]) &
                  (i < shape->inputs ? memo->input_mask : UINT64_MAX);
    memo->unwritten = memo->unsent = true;

    if (UNLIKELY(memo->batch.count == MEMO_BATCH_CALLS)) {
        count_batch(memo);
        send_if_due(memo);
    }
    if (UNLIKELY(++memo->calls_in_period == period_calls))
        end_period(memo);
}

/* Takes the latch of a profile that still counts. */
static bool take_unfinished(millimon_memo *memo)
{
    if (UNLIKELY(!latch_take(&memo->latch))) {
        session_refuse();
        return false;
    }
    if (LIKELY(!memo->finished))
        return true;
    latch_release(&memo->latch);
    return false;
}

void memo_profile_add(millimon_memo *memo, const void *const *values)
{
    if (!take_unfinished(memo))
        return;
    add_locked(memo, values);
    latch_release(&memo->latch);
}

void memo_profile_send(millimon_memo *memo)
{
    if (!take_unfinished(memo))
        return;
    send_report(memo, 0);
    latch_release(&memo->latch);
}

void memo_profile_finish(millimon_memo *memo)
{
    if (!take_unfinished(memo))
        return;
    send_report(memo, MEMO_FINAL);
    memo->finished = true;
    latch_release(&memo->latch);
}

/* The helper must not wait for a file to be written. A busy profile sends its own reports. */
void memo_profile_tick(millimon_memo *memo)
{
    if (!latch_try(&memo->latch))
        return;
    if (!memo->finished)
        send_if_due(memo);
    latch_release(&memo->latch);
}

int memo_profile_write(millimon_memo *memo)
{
    if (!latch_take(&memo->latch))
        return -EDEADLK;
    if (memo->unwritten)
        write_table(memo, memo_files_write_report);
    int error = memo->files.error;
    memo->files.error = 0;
    memo->unwritten = memo->unwritten && error;
    latch_release(&memo->latch);
    return error;
}

void memo_profile_after_fork(millimon_memo *memo, bool usable)
{
    latch_release(&memo->latch);
    if (!usable) {
        memo->finished = true;
        memo->unwritten = false;
        return;
    }
    memo_tally_reset(&memo->tally);
    memo_table_release(&memo->part);
    begin(memo, getpid());
}
