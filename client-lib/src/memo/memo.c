#include "client-lib/src/memo/memo.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "client-lib/src/host/own_memory.h"
#include "client-lib/src/session/session.h"

#define REPORT_INTERVAL_NS NS_PER_S
enum {
    DEFAULT_MAX_DISTINCT = 1 << 18,
    /* In one interval. More would crowd events out of the journal, and the next one covers them. */
    MAX_PERIOD_REPORTS = 100,
};

static_assert((int)MILLIMON_FLOAT == MEMO_FLOAT && (int)MILLIMON_DOUBLE == MEMO_DOUBLE &&
                  (int)MILLIMON_INT == MEMO_INT && (int)MILLIMON_INT64 == MEMO_INT64 &&
                  (int)MILLIMON_MEMO_MAX_VALUES == MEMO_MAX_VALUES,
              "the public numbers are those on the wire");

static struct lock lock; /* for these two; taken before a profile's latch */
/* A slot is set only to a complete profile, and cleared before it is closed, so the child of a fork
 * at any moment can walk them. */
static millimon_memo *profiles[MEMO_MAX_PROFILES];
static uint32_t next_index;

static int load_options(struct frame_memo *report, const millimon_memo_options *options)
{
    if (!options || options->size < sizeof *options || !options->name || !*options->name ||
        options->sampling > MILLIMON_SAMPLING_RANDOM || options->approximation_bits > 64 ||
        options->max_distinct > MEMO_MAX_DISTINCT)
        return -EINVAL;
    if (options->inputs > MEMO_MAX_VALUES || options->outputs > MEMO_MAX_VALUES)
        return -E2BIG;
    bool sampling = options->sampling != MILLIMON_SAMPLING_OFF && options->sampling_one_in > 1;
    report->sampling = sampling ? options->sampling : MILLIMON_SAMPLING_OFF;
    report->sampling_one_in = sampling ? options->sampling_one_in : 1;
    report->approximation_bits = options->approximation_bits;
    report->period_calls = options->period_calls;
    report->max_distinct = options->max_distinct ? options->max_distinct : DEFAULT_MAX_DISTINCT;
    for (unsigned i = 0; i < options->inputs + options->outputs; i++) {
        if (!options->types || (unsigned)options->types[i] >= MEMO_TYPES)
            return -EINVAL;
        if (i < options->inputs)
            report->input_types[report->input_count++] = (uint8_t)options->types[i];
        else
            report->output_types[report->output_count++] = (uint8_t)options->types[i];
    }
    return 0;
}

static void begin(millimon_memo *memo, pid_t child)
{
    const struct frame_memo *report = &memo->counts.report;
    memo->sampler = (struct sampler){report->sampling, report->sampling_one_in, sampler_seed(), 0};
    memo_files_begin(&memo->files, child);
    /* A function that was never called is worth a report, but not one from every child. */
    memo->unwritten = memo->unsent = !child;
    memo->due_ns = 0;
    memo->calls_in_period = memo->period_reports = 0;
}

/* With a NULL `from` it adds, and with a NULL `to` it removes. False: there is no such slot. */
static bool replace(const millimon_memo *from, millimon_memo *to)
{
    lock_take(&lock);
    size_t slot = 0;
    while (slot < MEMO_MAX_PROFILES && profiles[slot] != from)
        slot++;
    if (slot < MEMO_MAX_PROFILES) {
        if (to)
            to->counts.report.index = next_index++;
        profiles[slot] = to;
    }
    lock_release(&lock);
    return slot < MEMO_MAX_PROFILES;
}

static int open_profile(millimon_memo *memo, const millimon_memo_options *options)
{
    int error = load_options(&memo->counts.report, options);
    if (!error)
        error = memo_files_load(&memo->files, options);
    if (!error)
        error = memo_counts_open(&memo->counts, &options->cull_percent,
                                 options->period_calls && memo->files.path[0]);
    if (error)
        return error;
    name_from_string(&memo->counts.name, options->name);
    name_from_string(&memo->counts.signature, options->signature);
    uint32_t bits = options->approximation_bits;
    memo->input_mask = bits < 64 ? UINT64_MAX << bits : 0;
    begin(memo, 0);
    if (replace(NULL, memo))
        return 0;
    session_refuse();
    return -ENOSPC;
}

int memo_create(const millimon_memo_options *options, millimon_memo **out)
{
    millimon_memo *memo = own_memory_map(sizeof *memo);
    if (!memo)
        return -ENOMEM;
    int error = open_profile(memo, options);
    if (error)
        memo_destroy(memo);
    else
        *out = memo;
    return error;
}

void memo_destroy(millimon_memo *memo)
{
    replace(memo, NULL);
    memo_counts_close(&memo->counts);
    own_memory_unmap(memo, sizeof *memo, memo->counts.counted_bytes);
}

static void send_report(millimon_memo *memo, uint32_t flags)
{
    struct frame_memo *report = &memo->counts.report;
    memo_counts_settle(&memo->counts);
    uint64_t calls = report->sampling ? LOAD(memo->sampler.calls) : memo->counts.table.calls;
    bool news = memo->unsent || calls != report->calls || (flags && calls);
    if (!news)
        return;
    report->flags = flags;
    report->calls = calls;
    session_record(&memo->counts, FRAME_MEMO, memo_counts_pack(&memo->counts));
    memo->unsent = false;
}

static void send_if_due(millimon_memo *memo)
{
    int64_t now_ns = clock_now_ns();
    if (now_ns < memo->due_ns)
        return;
    uint64_t sent_before = memo->counts.report.calls;
    send_report(memo, 0);
    memo->period_reports = 0;
    if (memo->counts.report.calls != sent_before)
        memo->due_ns = now_ns + REPORT_INTERVAL_NS;
}

/* Files take as long as they take, so other threads are told to wait. */
static void write_files(millimon_memo *memo, bool is_part)
{
    sigset_t previous;
    signals_hold(&previous);
    latch_set_slow(&memo->latch, true);
    memo_counts_settle(&memo->counts);
    memo_files_write(&memo->files, &memo->counts, is_part);
    latch_set_slow(&memo->latch, false);
    signals_release(&previous);
}

static void start_period(millimon_memo *memo)
{
    memo->calls_in_period = 0;
    if (!memo->counts.part.slots)
        return;
    write_files(memo, true);
    memo_counts_clear_part(&memo->counts);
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

void memo_add(millimon_memo *memo, const void *const *values)
{
    if (!take_unfinished(memo))
        return;
    const struct frame_memo *report = &memo->counts.report;
    /* As in MemoiProf, a part waits for the next call, so the last period goes to PATH itself. */
    if (UNLIKELY(report->period_calls && memo->calls_in_period == report->period_calls))
        start_period(memo);

    unsigned inputs = report->input_count, outputs = report->output_count;
    uint64_t *bits = &memo->counts.batch[(size_t)memo->counts.batched++ * (inputs + outputs)];
    for (unsigned i = 0; i < inputs; i++)
        bits[i] = raw_bits(values ? values[i] : NULL, report->input_types[i]) & memo->input_mask;
    for (unsigned i = 0; i < outputs; i++)
        bits[inputs + i] = raw_bits(values ? values[inputs + i] : NULL, report->output_types[i]);
    memo->unwritten = memo->unsent = true;

    if (UNLIKELY(memo->counts.batched == MEMO_BATCH_CALLS)) {
        memo_counts_settle(&memo->counts);
        send_if_due(memo);
    }
    if (UNLIKELY(++memo->calls_in_period == report->period_calls))
        end_period(memo);
    latch_release(&memo->latch);
}

void memo_send(millimon_memo *memo, uint32_t flags)
{
    if (!take_unfinished(memo))
        return;
    send_report(memo, flags);
    memo->finished = flags == MEMO_FINAL;
    latch_release(&memo->latch);
}

void memo_send_all(uint32_t flags)
{
    lock_take(&lock);
    for (size_t slot = 0; slot < MEMO_MAX_PROFILES; slot++)
        if (profiles[slot])
            memo_send(profiles[slot], flags);
    lock_release(&lock);
}

/* The helper must not wait for a file to be written. A busy profile sends its own reports. */
void memo_tick(void)
{
    if (!lock_try(&lock))
        return;
    for (size_t slot = 0; slot < MEMO_MAX_PROFILES; slot++) {
        millimon_memo *memo = profiles[slot];
        if (!memo || !latch_try(&memo->latch))
            continue;
        if (!memo->finished)
            send_if_due(memo);
        latch_release(&memo->latch);
    }
    lock_release(&lock);
}

int memo_write(millimon_memo *memo)
{
    if (!latch_take(&memo->latch))
        return -EDEADLK;
    if (memo->unwritten)
        write_files(memo, false);
    int error = memo->files.error;
    memo->files.error = 0;
    memo->unwritten = memo->unwritten && error;
    latch_release(&memo->latch);
    return error;
}

/* Nobody is left to hear of a failure, except through MILLIMON_LOG. */
void memo_write_all(void)
{
    lock_take(&lock);
    for (size_t slot = 0; slot < MEMO_MAX_PROFILES; slot++)
        if (profiles[slot])
            (void)memo_write(profiles[slot]);
    lock_release(&lock);
}

void memo_after_fork(bool usable)
{
    pthread_mutex_init(&lock.mutex, NULL);
    for (size_t slot = 0; slot < MEMO_MAX_PROFILES; slot++) {
        millimon_memo *memo = profiles[slot];
        if (!memo)
            continue;
        latch_release(&memo->latch);
        if (usable) {
            memo_counts_reset(&memo->counts);
            begin(memo, getpid());
        } else {
            memo->finished = true;
            memo->unwritten = false;
        }
    }
}
