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
    calltree_view_build(&counts, tree, (struct calltree_selection){.kind = CALLTREE_CPU});
    for (size_t passed = 0, step; (step = reader_bounded(in, tree->places.count - passed)) != 0;) {
        passed += step;
        counts.self[passed - 1] = reader_get(in);
        counts.calls[passed - 1] = reader_get(in);
    }
    tree->weight_count = 0;
    add_samples(tree, weight, &truncated);
    struct calltree_weight calls = weight;
    calls.kind = CALLTREE_CALLS;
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
#define JOB(member) FIELD(struct job, member)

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
    stream->saved_sequence = stream->sequence;
    for (size_t source = SOURCE_REGIONS; source <= SOURCE_CPU; source++)
        stream->reported_ms[source] =
            wrapping_add(stream->process->life.start_ms, reader_signed(in));
    stream->is_observer = reader_get(in);
    for (size_t field = 0; stream->is_observer && field < METRICS_THEN; field++)
        stream->tree[field] = reader_signed(in);
    stream_load_regions(stream, loading);
    stream_load_threads(stream, named, loading);
    stream->renamed = false;
}

static void load_process(struct process *process, struct loading *loading)
{
    struct reader *in = loading->in;
    if (reader_get(in))
        part_load(&process_identity_part, process, loading);
    part_load(&life_part, &process->life, loading);
    process->folded = reader_get(in);
    uint64_t flags = reader_get(in);
    process->nested = flags & 1U;
    process->left_tree = flags & 2U;
    process->observer = reader_get(in);
    process->last_event_ms = reader_signed(in);
    part_load(&reading_part, &process->latest, loading);
    for (size_t source = SOURCE_REGIONS; source <= SOURCE_CPU; source++) {
        process->busy_ns[source] = reader_get(in);
        part_load(&process_series_part, &process->busy[source], loading);
    }
    part_load(&events_part, &process->events, loading);
    part_load(&phases_part, &process->phases, loading);
    load_usage(&process->usage, in);
    size_t streams = reader_bounded(in, PROCESS_MAX_STREAMS);
    for (size_t i = 0; i < streams; i++)
        load_stream(i < process->stream_count ? process->streams[i] : process_add_stream(process),
                    loading);
}

int format1_load(struct job *job, struct reader in)
{
    static const struct field figures[] = {JOB(forked),
                                           JOB(has_regions),
                                           JOB(ready_ms),
                                           JOB(late_ns),
                                           JOB(names),
                                           JOB(whole_events),
                                           JOB(busy_ns[SOURCE_REGIONS]),
                                           JOB(busy_ns[SOURCE_CPU]),
                                           {0}};
    struct loading *loading = &(struct loading){.in = &in, .version = 1};
    part_load(&life_part, &job->info.life, loading);
    fields_load(job, figures, &in);
    part_load(&job_series_part, &job->busy[SOURCE_REGIONS], loading);
    part_load(&job_series_part, &job->busy[SOURCE_CPU], loading);
    part_load(&job_series_part, &job->busy[SOURCE_AUTO], loading);
    load_usage(&job->usage, &in);
    part_load(&annotations_part, &job->annotations, loading);
    part_load(&diagnostics_part, &job->diagnostics, loading);
    part_load(&cgroup_part, &job->cgroup, loading);
    load_stacks(&job->calltree, max_i64(job->ready_ms, job->info.life.end_ms), &in);
    part_load(&memos_part, &job->memos, loading);
    job_load_processes(job, loading, load_process);
    return in.failed || reader_more(&in) ? -EBADMSG : 0;
}
