/* Most parts were written then as the first version of their sections is now. */
#include "daemon/model/format/format1.h"

#include <errno.h>

#include "daemon/model/calltree/calltree_part.h"
#include "daemon/model/calltree/calltree_view.h"

enum { METRICS_THEN = 16 };

static void load_usage(struct usage *usage, struct reader *in)
{
    struct usage_sample origin = {0};
    for (unsigned field = METRICS_THEN; field < USAGE_FIELDS; field++)
        origin.value[field] = UNMEASURED;
    if (reader_get(in))
        usage_read(usage, origin, in);
}

/* Nothing said which stacks were cut, so the first ones stand for them. */
static void add_samples(struct calltree *tree, struct calltree_weight weight, uint64_t *truncated)
{
    struct calltree_weight cut = weight;
    cut.cut = true;
    cut.amount = weight.amount < *truncated ? weight.amount : *truncated;
    weight.amount -= cut.amount;
    *truncated -= cut.amount;
    calltree_add_weight(tree, cut);
    calltree_add_weight(tree, weight);
}

/* Counts had no time and no owner, and a save replaced those of the nodes that it listed. */
static void load_stacks(struct calltree *tree, int64_t until_ms, struct reader *in)
{
    if (!reader_get(in))
        return;
    reader_get(in); /* the total, which is the sum of the rest */
    uint64_t truncated = reader_get(in);
    struct calltree_weight weight = {
        .node = CALLTREE_ROOT, .last_s = calltree_second(until_ms), .shift = CALLTREE_ALL_THE_PAST};
    weight.amount = reader_get(in);
    tree->saturated = reader_get(in);
    calltree_part_load_nodes(tree, in);
    struct calltree_view counts;
    calltree_view_build(&counts, tree, (struct calltree_selection){.kind = WEIGHT_CPU});
    for (size_t passed = 0, step; (step = reader_bounded(in, tree->places.count - passed)) != 0;) {
        passed += step;
        counts.self[passed - 1] = reader_get(in);
        counts.calls[passed - 1] = reader_get(in);
    }
    tree->weight_count = 0;
    add_samples(tree, weight, &truncated);
    struct calltree_weight calls = weight;
    calls.kind = WEIGHT_CALLS;
    for (uint32_t node = 0; node < tree->places.count; node++) {
        weight.node = calls.node = node;
        weight.amount = counts.self[node];
        calls.amount = counts.calls[node];
        add_samples(tree, weight, &truncated);
        calltree_add_weight(tree, calls);
    }
    calltree_view_free(&counts);
}

#define STREAM(member) FIELD(struct stream, member)

static void load_stream(struct stream *stream, struct loading *loading)
{
    static const struct field identity[] = {STREAM(id), STREAM(family), STREAM(stat_fields), {0}};
    static const struct field position[] = {
        STREAM(open),    STREAM(sources),       STREAM(sequence),
        STREAM(events),  STREAM(phase_ordinal), STREAM(skipped_events),
        STREAM(refused), STREAM(errors),        {0}};
    struct reader *in = loading->in;
    bool named = reader_get(in);
    if (named)
        fields_load(stream, identity, in);
    uint64_t peer = reader_get(in);
    stream->peer_pid = (uint32_t)peer;
    if (named)
        stream->peer_serial = (uint32_t)(peer >> 32U);
    fields_load(stream, position, in);
    stream->sources &= BIT(SOURCE_COUNT) - 1;
    for (size_t source = SOURCE_REGIONS; source <= SOURCE_CPU; source++)
        stream->reported_ms[source] =
            wrapping_add(stream->process->life.start_ms, reader_signed(in));
    stream->is_observer = reader_get(in);
    for (size_t field = 0; stream->is_observer && field < METRICS_THEN; field++)
        stream->tree[field] = reader_signed(in);
    parts_load_bare(stream, stream_parts, "r", loading);
    stream_load_threads(stream, named, loading);
    stream_mark_saved(stream);
}

static void load_process(struct process *process, struct loading *loading)
{
    struct reader *in = loading->in;
    parts_load_bare(process, process_parts, reader_get(in) ? "il" : "l", loading);
    process->folded = reader_get(in);
    uint64_t flags = reader_get(in);
    process->nested = flags & 1U;
    process->left_tree = flags & 2U;
    process->observer = reader_get(in);
    process->last_event_ms = reader_signed(in);
    parts_load_bare(process, process_parts, "n", loading);
    for (size_t source = SOURCE_REGIONS; source <= SOURCE_CPU; source++) {
        process->busy_ns[source] = reader_get(in);
        series_load(&process->busy[source], SERIES_PROCESS, loading);
    }
    parts_load_bare(process, process_parts, "ep", loading);
    load_usage(&process->usage, in);
    size_t streams = reader_bounded(in, PROCESS_MAX_STREAMS);
    for (size_t i = 0; i < streams; i++)
        load_stream(i < process->stream_count ? process->streams[i] : process_add_stream(process),
                    loading);
}

int format1_load(struct job *job, struct reader in)
{
    struct loading *loading = &(struct loading){.in = &in, .version = 1};
    parts_load_bare(job, job_parts, "lfrcb", loading);
    load_usage(&job->usage, &in);
    parts_load_bare(job, job_parts, "adg", loading);
    load_stacks(&job->calltree, max_i64(job->ready_ms, job->info.life.end_ms), &in);
    parts_load_bare(job, job_parts, "m", loading);
    job_load_processes(job, loading, load_process);
    return in.failed || reader_more(&in) ? -EBADMSG : 0;
}
