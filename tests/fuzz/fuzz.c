#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "daemon/model/calltree/calltree_view.h"
#include "daemon/model/format/kept.h"
#include "daemon/model/jobs/joining/lifecycle.h"
#include "daemon/model/jobs/queries/region_table.h"
#include "daemon/model/jobs/queries/summary.h"
#include "daemon/model/jobs/recording/watermark.h"
#include <inttypes.h>
#include <limits.h>
#include <xxhash.h>

enum { POINTS = 7 };

void fuzz_fail(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
    abort();
}

struct model *fuzz_model(void)
{
    struct limits limits = LIMITS_DEFAULT;
    limits.processes_per_user = 6;
    limits.job_processes = 3;
    limits.events = CHUNK_EVENTS;
    limits.names_per_user = 200;
    struct model *model = model_create(&limits, "host");
    model->offset_ms = INT64_C(1700000000123);
    return model;
}

void fuzz_end_process(struct process *process, const struct life *ending)
{
    for (size_t i = 0; i < process->stream_count; i++)
        process->streams[i]->open = false;
    model_end_process(process, ending);
}

static void read_bins(const struct series *series, const struct summary *plan)
{
    REQUIRE(plan->bin_ms > 0 && plan->count <= SUMMARY_MAX_BINS);
    REQUIRE(plan->next_ms == plan->start_ms + (int64_t)plan->count * plan->bin_ms);
    if (plan->count == 0)
        return;
    struct bin *bins = alloc_zeroed(plan->count, sizeof *bins);
    series_read(series, plan->start_ms, plan->bin_ms, plan->count, bins);
    free(bins);
}

static void examine_summary(struct job *job, const struct process *process, int64_t now_ms)
{
    const struct summary_request requests[] = {
        {SUMMARY_UNSET, SUMMARY_UNSET, 0, 0, SOURCE_AUTO, 0, false},
        {SUMMARY_UNSET, SUMMARY_UNSET, 0, POINTS, SOURCE_REGIONS, 0, false},
        {0, SUMMARY_MAX_MS, 0, POINTS, SOURCE_CPU, 0, false},
        {now_ms - 5000, now_ms, 250, 0, SOURCE_AUTO, 0, false},
        {SUMMARY_UNSET, SUMMARY_UNSET, 0, POINTS, SOURCE_AUTO, 0, true},
    };
    for (size_t i = 0; i < sizeof requests / sizeof requests[0]; i++) {
        struct summary plan;
        summary_plan(job, process, &requests[i], now_ms, &plan);
        REQUIRE(requests[i].points == 0 || plan.count <= requests[i].points);
        read_bins(plan.series, &plan);
        const struct region_bins *regions = summary_region_bins(job, process);
        for (size_t r = 0; requests[i].by_region && r < regions->count; r++)
            read_bins(regions->list[r].busy, &plan);
    }
}

static void examine_threads(const struct process *process)
{
    struct summary_request request = {SUMMARY_UNSET, SUMMARY_UNSET, 0, POINTS, SOURCE_AUTO, 0,
                                      false};
    struct summary plan;
    size_t count = 0;
    struct row *rows = summary_rows(process->job, process, &count);
    summary_plan_threads(process->job, process, rows, count, &request, &plan);
    free(rows);
    for (size_t i = 0; i < process->stream_count; i++) {
        const struct stream *stream = process->streams[i];
        for (size_t index = 0; index < stream->thread_count; index++) {
            const struct thread *thread = &stream->threads[index];
            read_bins(thread->busy, &plan);
            for (size_t level = 0; level < thread->depth; level++)
                REQUIRE(stream_region_name(stream, thread->stack[level]));
        }
    }
}

struct visits {
    uint64_t count, last;
};

static void visit(void *context, const struct event *event)
{
    struct visits *visits = context;
    REQUIRE(visits->count++ == 0 || event->number > visits->last);
    visits->last = event->number;
}

static void examine_events(struct events *events)
{
    struct visits visits = {0};
    struct event_range range = {0, UINT64_MAX, visit, &visits};
    uint64_t next = 0;
    REQUIRE(events_list(events, &range, 1000000, &next) == 0);
    REQUIRE(visits.count == events->settled - events->thinned);

    struct visits found = {0};
    struct event_range last = {visits.last, visits.last, visit, &found};
    REQUIRE(events_list(events, &last, 1, &next) == 0 && found.count == (visits.count > 0));
    visits = (struct visits){0};
    REQUIRE(events_outline(events, &range, POINTS) == 0 && visits.count <= POINTS);
    for (uint64_t from = 0; from <= 2 * (uint64_t)EVENTS_LEAK_FROM; from += EVENTS_LEAK_FROM) {
        struct digest digest;
        REQUIRE(events_digest(events, from, &digest) == 0);
    }
}

static void examine_regions(const struct job *job)
{
    struct region_list table = region_table_build(job, NULL);
    for (size_t i = 0; i < table.count; i++)
        region_quantile_ns(&table.rows[i].region, 0.9);
    region_list_free(&table);
}

static void examine_calltree(const struct calltree *tree)
{
    struct calltree_view view;
    calltree_view_build(&view, tree, (struct calltree_selection){0});
    struct calltree_groups groups[GROUP_TARGETS + 1];
    for (unsigned kind = 0; kind <= GROUP_TARGETS; kind++) {
        calltree_groups_build(&groups[kind], &view, (enum calltree_grouping)kind,
                              kind == GROUP_TARGETS ? &groups[GROUP_LINES] : NULL);
        for (size_t i = 0; i < groups[kind].count; i++)
            REQUIRE(groups[kind].list[i].total <= view.total);
    }
    for (unsigned kind = 0; kind <= GROUP_TARGETS; kind++)
        calltree_groups_free(&groups[kind]);
    calltree_view_free(&view);
}

static void examine_round_trip(struct job *job)
{
    struct bytes first = {0};
    struct bytes second = {0};
    /* A save carries the removals since the one before, which a copy has no reason to repeat. */
    bytes_free(&job->removed_processes);
    job_save(job, SAVE_FINAL, &first);
    const char *folder = getenv("FUZZ_SAVE_IN");
    if (folder)
        fuzz_write_seed(&first, folder);
    struct job *copy = job_create(job->model);
    REQUIRE(job_load(copy, reader_of(first.data, first.size)) == 0);
    job_save(copy, SAVE_FINAL, &second);
    REQUIRE(first.size == second.size && memcmp(first.data, second.data, first.size) == 0);
    job_destroy(copy);
    bytes_free(&first);
    bytes_free(&second);
}

void fuzz_write_seed(const struct bytes *seed, const char *folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%" PRIx64, folder, XXH3_64bits(seed->data, seed->size));
    FILE *file = fopen(path, "w");
    REQUIRE(file && fwrite(seed->data, seed->size, 1, file) == 1 && fclose(file) == 0);
}

static void examine_keeping(struct job *job, unsigned step, int64_t now_ms)
{
    struct kept kept;
    const char *folder = getenv("FUZZ_KEEP_IN");
    if (kept_make(&kept, job, step, now_ms) == 0) {
        struct job *loaded = job_create(NULL);
        REQUIRE(kept_load(loaded, reader_of(kept.sections.data, kept.sections.size)) == 0);
        job_destroy(loaded);
        if (folder)
            fuzz_write_seed(&kept.sections, folder);
    }
    kept_free(&kept);
}

static void examine_job(struct job *job, int64_t now_ms)
{
    examine_round_trip(job);
    examine_summary(job, NULL, now_ms);
    examine_regions(job);
    examine_calltree(&job->calltree);
    job_cpu_ns(job);
    for (size_t i = 0; i < job->process_count; i++) {
        struct process *process = job->processes[i];
        struct reading now = process_reading(process, now_ms);
        for (size_t phase = 0; phase < process->phases.count; phase++)
            phases_get(&process->phases, phase, &now);
        examine_summary(job, process, now_ms);
        examine_threads(process);
        examine_events(&process->events);
        examine_events(&process->durations.table);
        struct timed slowest[2 * SLOWEST_EVENTS];
        REQUIRE(durations_rank(&process->durations, 0, UINT64_MAX, slowest, 2 * SLOWEST_EVENTS) >=
                0);
    }
    examine_keeping(job, 0, now_ms);
    examine_keeping(job, KEPT_STEPS - 2, now_ms);
}

void fuzz_examine(struct model *model, int64_t now_ms)
{
    model_advance(model, now_ms);
    for (struct job *job = model->running; job; job = job->next)
        examine_job(job, now_ms);
    for (struct job *job = model->ended; job; job = job->next)
        examine_job(job, now_ms);
    examine_summary(model->all, NULL, now_ms);
    examine_round_trip(model->all);
}
