#include "daemon/model/format/kept.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "common/alloc.h"
#include "common/base64.h"
#include "common/decimal.h"
#include "daemon/model/calltree/calltree_merge.h"
#include "daemon/model/findings/verdicts.h"
#include "daemon/model/jobs/joining/fold.h"
#include "daemon/model/jobs/model.h"
#include "daemon/model/jobs/queries/region_table.h"
#include "daemon/model/jobs/queries/region_tree.h"

enum {
    FINE_MOST_SERIES = 256, /* reading the fine bins of more would hold up the daemon */
    ROW_BYTES = 128,        /* about what a mark takes beside its name, and a quarter of a region */
    /* A loader may use this much for each byte that it reads, and this much anyway. */
    LOAD_PER_BYTE = 128,
    LOAD_BYTES = 8 << 20,
};

static const struct step {
    size_t most_bins; /* as in struct saving */
    bool has_process_samples;
    struct notable_limits {
        size_t whole;   /* so few are all listed */
        size_t telling; /* of those with events, phases or open regions */
        size_t ranked;  /* of each of the busiest, largest, latest, failed and fastest growing */
    } processes;
    size_t list_bytes; /* for each of the profile, stacks, regions, marks and memoization */
} steps[KEPT_STEPS] = {
    {0, true, {128, 1024, 32}, 1 << 20},     {1024, true, {128, 1024, 32}, 1 << 20},
    {32, false, {128, 1024, 32}, 512 << 10}, {32, false, {64, 256, 16}, 256 << 10},
    {1, false, {16, 16, 2}, 64 << 10},       {1, false, {0, 0, 0}, 16 << 10},
};

/* One making of a struct kept. */
struct making {
    struct job *from, *to;
    const struct step *step;
    struct bytes thinned; /* the notice */
};

static void note(struct making *making, const char *what, size_t kept, size_t held)
{
    if (kept < held)
        append_format(&making->thinned, "%s%zu of %zu %s",
                      making->thinned.size ? "; " : "it keeps ", kept, held, what);
}

unsigned kept_first_step(const struct job *job)
{
    size_t series = 0;
    for (size_t p = 0; p < job->process_count; p++) {
        series++;
        for (size_t s = 0; s < job->processes[p]->stream_count; s++)
            series += job->processes[p]->streams[s]->thread_count;
    }
    return series > FINE_MOST_SERIES;
}

/* The copy has the figures of its events in their place. */
static int borrow_process(struct making *making, struct process *from)
{
    struct process *process = alloc_copy(from, sizeof *from);
    making->to->processes[making->to->process_count++] = process;
    process->job = making->to;
    process->events = (struct events){0};
    if (!making->step->has_process_samples)
        process->usage.count = process->usage.packed.size = 0;
    process->tasks.count = making->step->most_bins == 1 ? 0 : process->tasks.count;
    process->figures = alloc_resize(NULL, 1, sizeof *process->figures);
    return process_figures(from, EVENTS_LEAK_FROM, process->figures);
}

static void return_process(struct process *process)
{
    free(process->figures);
    free(process);
}

/* Each gives NaN for a process that is not of its kind. */
typedef double scorer(const struct process *process);

static double by_cpu(const struct process *process)
{
    return (double)process_cpu_ns(process);
}

static double by_rss(const struct process *process)
{
    return (double)process->usage.peak[USAGE_RSS_KB];
}

static double by_end(const struct process *process)
{
    return process->life.state == STATE_RUNNING ? INFINITY : (double)process->life.end_ms;
}

/* Crashes, other deaths, then exit codes; the earliest of each first. */
static double by_failure(const struct process *process)
{
    const struct life *life = &process->life;
    if (life->state != STATE_KILLED && life->exit_code <= 0)
        return NAN;
    int kind = life_is_crash(life) + (life->state == STATE_KILLED && life->signal != SIGPIPE);
    return ldexp(kind, 48) - (double)life->end_ms;
}

static double by_growth(const struct process *process)
{
    struct growth growth = growth_by_event(process->figures, EVENTS_LEAK_FROM);
    return 4.0 * growth.verdict + atan(growth.fit.slope);
}

static double by_telling(const struct process *process)
{
    const struct stream *stream = process_own_stream(process);
    bool tells = process->figures->count > 0 || process->phases.count > 0 || process->stalled_ms;
    for (size_t i = 0; stream && i < stream->thread_count; i++)
        tells |= stream->threads[i].depth > 0;
    return tells ? 0 : NAN;
}

struct scored {
    double score;
    size_t place;
};

static int compare_scores(const void *left, const void *right)
{
    const struct scored *a = left, *b = right;
    return a->score != b->score ? COMPARE(b->score, a->score) : COMPARE(a->place, b->place);
}

static void choose_best(struct process **processes, size_t count, scorer *score, size_t most,
                        bool *chosen)
{
    struct scored *list = alloc_zeroed(count, sizeof *list);
    size_t scored = 0;
    for (size_t i = 0; i < count; i++) {
        list[scored] = (struct scored){processes[i]->folded ? NAN : score(processes[i]), i};
        scored += !isnan(list[scored].score);
    }
    qsort(list, scored, sizeof *list, compare_scores);
    for (size_t i = 0; i < scored && i < most; i++)
        chosen[list[i].place] = true;
    free(list);
}

/* Moves those that the terminal or a finding may name to the front, in their order, and returns how
 * many. */
static size_t notable_first(struct process **processes, size_t count, struct notable_limits limits)
{
    static scorer *const rankings[] = {by_cpu, by_rss, by_end, by_failure, by_growth};
    if (count <= limits.whole)
        return count;
    bool *chosen = alloc_zeroed(count, sizeof *chosen);
    choose_best(processes, count, by_telling, limits.telling, chosen);
    for (size_t i = 0; i < sizeof rankings / sizeof rankings[0]; i++)
        choose_best(processes, count, rankings[i], limits.ranked, chosen);
    size_t listed = 0;
    for (size_t i = 0; i < count; i++) {
        struct process *process = processes[i];
        if (chosen[i]) {
            processes[i] = processes[listed];
            processes[listed++] = process;
        }
    }
    free(chosen);
    return listed;
}

/* Returns the sum of the others, or NULL. */
static struct process *fold_unremarkable(struct making *making)
{
    struct job *job = making->to;
    size_t held = job->process_count;
    size_t listed = notable_first(job->processes, held, making->step->processes);
    if (listed == held)
        return NULL;
    struct process *sum = process_create();
    sum->job = job;
    sum->index = job->next_process_index++;
    sum->figures = alloc_resize(NULL, 1, sizeof *sum->figures);
    event_figures_init(sum->figures);
    fold_begin(sum, job->processes[listed]);
    fold_add(sum, job->processes + listed, held - listed, making->step->processes.whole > 0);
    size_t earlier_sums = 0;
    for (size_t i = listed; i < held; i++) {
        job_give_way(job);
        earlier_sums += job->processes[i]->folded > 0;
        sum->figures->count += job->processes[i]->figures->count;
        sum->figures->dropped += job->processes[i]->figures->dropped;
        return_process(job->processes[i]);
    }
    job->processes[listed] = sum;
    job->process_count = listed + 1;
    note(making, "processes and the sum of the rest", listed, held - earlier_sums);
    return sum;
}

static void keep_regions(struct making *making)
{
    struct region_list *list = &making->to->overview->regions;
    *list = region_table_build(making->from, NULL);
    size_t count = 0, held = list->count;
    for (size_t bytes = 0; count < held && bytes < making->step->list_bytes; count++)
        bytes += 4 * ROW_BYTES + 2 * strlen(list->rows[count].region.name);
    if (count == held)
        return;
    struct region_figures others = {.region.name = alloc_text(FOLD_NAME)};
    for (size_t i = count; i < held; i++) {
        region_merge(&others.region, &list->rows[i].region);
        others.has_stated_quantiles |= list->rows[i].has_stated_quantiles;
        region_free(&list->rows[i].region);
    }
    for (size_t i = 0; i < QUANTILES; i++)
        others.stated_ns[i] = NAN;
    list->rows[count] = others;
    list->count = count + 1;
    region_list_sort(list);
    note(making, "regions and the sum of the rest", count, held);
}

static void keep_newest_annotations(struct making *making)
{
    const struct annotations *from = &making->from->annotations;
    size_t held = annotations_count(from), first = held;
    for (size_t bytes = 0; first > 0 && bytes < making->step->list_bytes;)
        bytes += ROW_BYTES + 2 * strlen(annotations_get(from, --first)->name);
    for (size_t i = first; i < held; i++)
        annotations_add(&making->to->annotations, *annotations_get(from, i));
    note(making, "phases and marks", held - first, held);
}

static int compare_calls(const void *left, const void *right)
{
    const struct memo *a = left, *b = right;
    return COMPARE(b->report.calls, a->report.calls);
}

static size_t memos_that_fit(const struct memos *memos, size_t most_bytes)
{
    size_t count = 0;
    for (size_t bytes = 0; count < memos->count && bytes < most_bytes; count++)
        bytes += memos->list[count].report.header.size;
    return count;
}

static void keep_busiest_memos(struct making *making)
{
    struct memos *memos = &making->to->memos;
    size_t held = making->from->memos.count;
    *memos = (struct memos){alloc_copy(making->from->memos.list, held * sizeof *memos->list), held};
    if (memos_that_fit(memos, making->step->list_bytes) < held)
        qsort(memos->list, held, sizeof *memos->list, compare_calls);
    memos->count = memos_that_fit(memos, making->step->list_bytes);
    note(making, "memoization reports", memos->count, held);
}

static void keep_profile(struct making *making)
{
    struct calltree *tree = &making->to->calltree;
    calltree_merge(tree, &making->from->calltree, job_pace(making->from));
    size_t nodes = tree->places.count, weights = tree->weight_count;
    calltree_thin(tree, SIZE_MAX, making->step->list_bytes, job_pace(making->from));
    note(making, "profile nodes, with the samples of the rest in their callers", tree->places.count,
         nodes);
    if (tree->places.count == nodes)
        note(making, "slices of the profile, widened to hold all", tree->weight_count, weights);
}

static void keep_paths(struct making *making)
{
    struct calltree *tree = &making->to->paths;
    *tree = region_tree_build(making->from, NULL);
    size_t nodes = tree->places.count;
    calltree_thin(tree, SIZE_MAX, making->step->list_bytes, job_pace(making->from));
    note(making, "call paths, with the time of the rest in their callers", tree->places.count,
         nodes);
}

static void keep_sightings(struct making *making)
{
    size_t bytes = making->step->list_bytes;
    sightings_copy(&making->to->sightings, &making->from->sightings, bytes / 32, bytes);
    note(making, "captured stacks", making->to->sightings.count, making->from->sightings.count);
}

static void keep_notices(struct making *making)
{
    struct bytes *text = &making->thinned;
    diagnostics_part.merge(&making->to->diagnostics, &making->from->diagnostics);
    if (making->step->most_bins)
        append_text(text, text->size ? "; bins are wider" : "bins are wider");
    if (making->step->most_bins && making->to->paths.places.count)
        append_text(text, "; only the job has call paths and regions over time, and threads have "
                          "fewer spans");
    if (!making->step->has_process_samples)
        append_text(text, "; only the job has samples of usage");
    if (making->step->most_bins == 1)
        append_text(text, "; threads are not listed");
    bytes_append(text, "", 1);
    if (text->size > 1 && !diagnostics_get(&making->to->diagnostics, "thinned"))
        diagnostics_set(&making->to->diagnostics, "thinned", (const char *)text->data);
    bytes_free(text);
}

/* What the copy does not get here, it shares with the job. */
static int borrow_job(struct making *making, int64_t now_ms)
{
    struct job *from = making->from, *job = making->to;
    *job = *from;
    job->running = job->process_count = 0;
    job->processes = alloc_zeroed(from->process_count + 1, sizeof(struct process *));
    job->removed_processes = (struct bytes){0};
    job->annotations = (struct annotations){0};
    job->diagnostics = (struct diagnostics){0};
    job->calltree = job->paths = (struct calltree){0};
    job->sightings = (struct sightings){0};
    job->memos = (struct memos){0};
    job->overview = overview_create();
    int status = verdicts_overview(from, now_ms, job->overview);
    for (size_t i = 0; i < from->process_count; i++) {
        job_give_way(from);
        int error = borrow_process(making, from->processes[i]);
        status = error ? error : status;
    }
    return status;
}

/* Marks all that are missing, so that one fetch brings them. */
static int require_shelves(const struct job *job)
{
    int error = 0;
    struct series **series = job_list_series(job);
    for (struct series **each = series; *each; each++)
        if (shelves_require(series_shelves(*each), INT64_MIN, INT64_MAX) != 0)
            error = -EAGAIN;
    free(series);
    return error;
}

int kept_make(struct kept *kept, struct job *job, unsigned step, int64_t now_ms)
{
    struct making making = {job, &kept->job, &steps[step], {0}};
    *kept = (struct kept){0};
    int error = borrow_job(&making, now_ms);
    if (!steps[step].most_bins && require_shelves(job) != 0)
        error = -EAGAIN;
    if (error)
        return error;
    kept->sum = fold_unremarkable(&making);
    keep_regions(&making);
    keep_profile(&making);
    keep_paths(&making);
    keep_sightings(&making);
    keep_newest_annotations(&making);
    keep_busiest_memos(&making);
    keep_notices(&making);
    struct saving saving = {
        .scope = job->info.life.state == STATE_RUNNING ? SAVE_WHOLE : SAVE_FINAL,
        .out = &kept->sections,
        .is_kept = true,
        .most_bins = steps[step].most_bins,
        .most_bytes = KEPT_MAX_SECTION_BYTES,
        .pace = job_pace(job),
    };
    parts_save(&kept->job, job_parts, &saving);
    return kept->sections.size > KEPT_MAX_SECTION_BYTES ? -EMSGSIZE : 0;
}

void kept_free(struct kept *kept)
{
    struct job *job = &kept->job;
    for (size_t i = 0; i < job->process_count; i++) {
        if (job->processes[i] == kept->sum)
            process_destroy(kept->sum);
        else
            return_process(job->processes[i]);
    }
    free(job->processes);
    free(job->annotations.ring);
    free(job->memos.list);
    calltree_free(&job->calltree);
    calltree_free(&job->paths);
    sightings_part.free(&job->sightings);
    diagnostics_part.free(&job->diagnostics);
    overview_part.free(&job->overview);
    bytes_free(&kept->sections);
}

void kept_encode(struct kept *kept, struct bytes *text)
{
    uint64_t checksum = XXH3_64bits(kept->sections.data, kept->sections.size);
    bytes_append(&kept->sections, &checksum, sizeof checksum);
    base64_encode(text, kept->sections.data, kept->sections.size);
    kept->sections.size -= sizeof checksum;
}

int kept_load(struct job *job, struct reader in)
{
    size_t size = (size_t)(in.end - in.at);
    struct loading loading = {
        .in = &in, .is_kept = true, .allowance = LOAD_BYTES + LOAD_PER_BYTE * size};
    return size <= KEPT_MAX_SECTION_BYTES && job_load_sections(job, &loading) == 0 &&
                   job_is_whole(job) && job->overview && timeline_holds(job->overview->seen_ms)
               ? 0
               : -EBADMSG;
}

int kept_decode(struct job *job, const char *text)
{
    struct bytes sections = {0};
    uint64_t checksum = 0;
    base64_decode(&sections, text);
    struct reader in = reader_of(sections.data, sections.size);
    bool is_sound = sections.size >= sizeof checksum;
    if (is_sound) {
        in.end -= sizeof checksum;
        memcpy(&checksum, in.end, sizeof checksum);
        is_sound = checksum == XXH3_64bits(in.at, sections.size - sizeof checksum);
    }
    int error = is_sound ? kept_load(job, in) : -EBADMSG;
    bytes_free(&sections);
    return error;
}
