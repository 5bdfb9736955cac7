/* Keeping a job, and merging what was kept. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "daemon/model/calltree/calltree_record.h"
#include "daemon/model/calltree/calltree_view.h"
#include "daemon/model/findings/verdicts.h"
#include "daemon/model/format/kept.h"
#include "daemon/model/jobs/joining/lifecycle.h"
#include "daemon/model/jobs/nodes.h"
#include "daemon/model/jobs/queries/region_table.h"
#include "daemon/model/jobs/recording/busy.h"
#include "daemon/model/jobs/recording/record.h"
#include "daemon/model/jobs/recording/record_regions.h"
#include "tests/unit/daemon/support.h"

enum { SPAN_MS = 40000, END_MS = SPAN_MS + 1000, BINS = 60 };

static const char *const names[] = {"", "a", "b", "c", "d"};

/* The same seed does the same work in any job. */
static void work(struct stream *stream, uint64_t seed)
{
    struct process *process = stream->process;
    random_seed(seed);
    process->rank = (int32_t)process->pid;
    for (size_t i = 1; i < 5; i++)
        record_region_name(stream, i, names[i], 0);
    for (uint64_t step = 0, steps = 1 + random_below(40); step < steps; step++) {
        int64_t at_ms = START_MS + (int64_t)random_below(SPAN_MS);
        uint64_t ns = 1 + random_below(BIT(random_below(30)));
        uint32_t region = 1 + (uint32_t)random_below(4);
        record_spans(stream, &(struct frame_span){.region = region,
                                                  .count = 1 + (uint32_t)random_below(9),
                                                  .duration_ns = ns,
                                                  .self_ns = ns / 2});
        struct bin bin = {random_below(NS_PER_MS), NS_PER_MS};
        record_busy(stream, SOURCE_REGIONS, record_thread(stream, 0),
                    (struct bin_run){at_ms, 1, 1, &bin, NULL});
        record_mark(process, names[region], at_ms);
        struct calltree_level level = {
            .call.function_bytes = 1, .function = names[region], .file = "", .label = ""};
        struct calltree_weight weight = {
            .last_s = calltree_second(at_ms), .kind = WEIGHT_CPU, .amount = ns + 1};
        calltree_record(&process->job->calltree, &(struct calltree_stack){&level, 1, &weight, 1},
                        (struct calltree_limits){1000, .cost = 1000});
        struct event event = {seed * 100 + step, BIT(EVENT_TIME_MS) | BIT(EVENT_CPU_NS), {0}};
        event.value[EVENT_CPU_NS] = (int64_t)ns;
        struct event_batch batch = batch_of(&event);
        record_events(stream, &batch, at_ms);
    }
}

static struct job *run_ranks(const char *key, uint32_t first, uint32_t end, uint64_t seed)
{
    struct stream *stream = NULL;
    for (uint32_t pid = first; pid < end; pid++) {
        stream = join(model, (struct joiner){.pid = pid, .key = key, .uid = (uint8_t)key[0]});
        work(stream, seed + pid);
        finish(stream, STATE_FINISHED, 0, START_MS + END_MS);
    }
    assert_non_null(stream);
    return stream->process->job;
}

static struct job *keep(struct job *job, unsigned step)
{
    struct kept kept;
    assert_int_equal(kept_make(&kept, job, step, START_MS + END_MS), 0);
    struct job *node = job_create(NULL);
    node->info = (struct job_info){.id = job->info.id, .host = alloc_text(job->info.host)};
    assert_int_equal(kept_load(node, reader_of(kept.sections.data, kept.sections.size)), 0);
    kept_free(&kept);
    return node;
}

static void assert_same_regions(const struct job *job, const struct job *whole)
{
    struct region_list ours = region_table_build(job, NULL),
                       theirs = region_table_build(whole, NULL);
    assert_int_equal(ours.count, theirs.count);
    for (size_t i = 0; i < ours.count; i++) {
        const struct region_figures *a = &ours.rows[i], *b = &theirs.rows[i];
        assert_string_equal(a->region.name, b->region.name);
        assert_memory_equal(&a->region.totals, &b->region.totals, sizeof a->region.totals);
        for (size_t q = 0; q < QUANTILES; q++)
            assert_near(region_quantile_ns(&a->region, quantiles[q].share),
                        region_quantile_ns(&b->region, quantiles[q].share), 0);
        assert_int_equal(a->users.count, b->users.count);
        assert_int_equal(a->users.least.total_ns, b->users.least.total_ns);
        assert_int_equal(a->users.most.total_ns, b->users.most.total_ns);
    }
    region_list_free(&ours);
    region_list_free(&theirs);
}

static void assert_same_bins(const struct job *job, const struct job *whole, int64_t bin_ms)
{
    struct bin ours[BINS], theirs[BINS];
    series_read(job->busy[SOURCE_REGIONS], floor_to(START_MS, bin_ms), bin_ms, BINS, ours);
    series_read(whole->busy[SOURCE_REGIONS], floor_to(START_MS, bin_ms), bin_ms, BINS, theirs);
    assert_memory_equal(ours, theirs, sizeof ours);
}

static uint64_t count_samples(const struct job *job)
{
    struct calltree_view view;
    calltree_view_build(&view, &job->calltree, (struct calltree_selection){0});
    calltree_view_free(&view);
    return view.total;
}

static uint64_t sum_processes(struct job *job, bool of_events)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < job->process_count; i++) {
        struct event_figures figures;
        assert_int_equal(process_figures(job->processes[i], EVENTS_LEAK_FROM, &figures), 0);
        sum += of_events ? figures.count : job->processes[i]->busy_ns[SOURCE_REGIONS];
    }
    return sum;
}

static void assert_same_sums(struct job *job, struct job *whole)
{
    struct overview ours, theirs;
    assert_int_equal(verdicts_overview(job, 0, &ours), 0);
    assert_int_equal(verdicts_overview(whole, 0, &theirs), 0);
    assert_int_equal(ours.cpu_ns, theirs.cpu_ns);
    assert_int_equal(ours.busy_ns, theirs.busy_ns);
    assert_int_equal(ours.balance.count, theirs.balance.count);
    assert_int_equal(ours.balance.least.total_ns, theirs.balance.least.total_ns);
    assert_int_equal(ours.balance.most.who.rank, theirs.balance.most.who.rank);
    assert_near(spread_mean_ns(&ours.balance), spread_mean_ns(&theirs.balance), 1);
    assert_int_equal(count_samples(job), count_samples(whole));
    assert_int_equal(sum_processes(job, true), sum_processes(whole, true));
    assert_int_equal(sum_processes(job, false), sum_processes(whole, false));
}

static void test_the_halves_of_a_job_merge_into_the_whole(void **state)
{
    for (uint64_t seed = 0; seed < 4 * KEPT_STEPS; seed++) {
        set_up_model(state);
        random_seed(seed);
        uint32_t middle = 2 + (uint32_t)random_below(20),
                 end = middle + 1 + (uint32_t)random_below(20);
        unsigned step = seed % KEPT_STEPS;
        struct job *whole = run_ranks("whole", 1, end, 100 * seed);
        struct job *nodes[] = {keep(run_ranks("left", 1, middle, 100 * seed), step),
                               keep(run_ranks("right", middle, end, 100 * seed), seed % 2 * step)};
        struct job *job = nodes_merge(nodes, 2);
        assert_same_sums(job, whole);
        assert_same_regions(job, whole);
        assert_same_bins(job, whole, step < 4 ? 1000 : 64000);
        if (step == 0) {
            assert_same_bins(job, whole, 700);
            assert_int_equal(job->process_count, whole->process_count);
        }
        assert_int_equal(diagnostics_get(&job->diagnostics, "thinned") != NULL, step > 0);
        job_destroy(job);
        job_destroy(nodes[0]);
        job_destroy(nodes[1]);
        tear_down_model(state);
    }
}

/* Returns the save of changes that follows a whole one. */
static struct bytes save_changes(void **state, bool keeps)
{
    struct bytes out = {0};
    set_up_model(state);
    struct stream *stream = join(model, (struct joiner){.pid = 1});
    struct job *job = stream->process->job;
    work(stream, 1);
    job_save(job, SAVE_WHOLE, &out);
    work(stream, 2);
    model_set_notice(job, "topic", "message");
    record_phase(stream, 1, "phase", &(struct reading){.time_ns = START_MS * NS_PER_MS});
    record_usage(stream->process, &(struct usage_sample){.time_ms = START_MS});
    record_memo(stream, &(struct frame_memo){0}, "", "function", "");
    assert_int_equal(events_settle(&stream->process->events), 0);
    for (unsigned step = 0; keeps && step < KEPT_STEPS; step++)
        job_destroy(keep(job, step));
    out.size = 0;
    job_save(job, SAVE_CHANGES, &out);
    tear_down_model(state);
    return out;
}

static void test_keeping_marks_nothing_as_saved(void **state)
{
    struct bytes alone = save_changes(state, false), kept = save_changes(state, true);
    assert_int_equal(kept.size, alone.size);
    assert_memory_equal(kept.data, alone.data, alone.size);
    bytes_free(&alone);
    bytes_free(&kept);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_halves_of_a_job_merge_into_the_whole),
        cmocka_unit_test(test_keeping_marks_nothing_as_saved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
