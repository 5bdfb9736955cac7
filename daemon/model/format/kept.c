#include "daemon/model/format/kept.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/base64.h"
#include "common/decimal.h"
#include "daemon/model/calltree/calltree_merge.h"
#include "daemon/model/findings/measure.h"
#include "daemon/model/format/notable.h"
#include "daemon/model/jobs/fold.h"
#include <xxhash.h>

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
    struct notable_limits processes;
    size_t list_bytes; /* for each of the profile, the regions, the marks and the memoization */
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
    char text[128];
    if (kept >= held)
        return;
    snprintf(text, sizeof text, "%s%zu of %zu %s", making->thinned.size ? "; " : "it keeps ", kept,
             held, what);
    append_text(&making->thinned, text);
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
    process->usage.count = making->step->has_process_samples ? process->usage.count : 0;
    process->streams = alloc_zeroed(from->stream_count, sizeof(struct stream *));
    for (size_t i = 0; i < from->stream_count; i++) {
        process->streams[i] = alloc_copy(from->streams[i], sizeof(struct stream));
        process->streams[i]->process = process;
    }
    process->figures = alloc_resize(NULL, 1, sizeof *process->figures);
    return process_figures(from, EVENTS_LEAK_FROM, process->figures);
}

static void return_process(struct process *process)
{
    for (size_t i = 0; i < process->stream_count; i++)
        free(process->streams[i]);
    free(process->streams);
    free(process->figures);
    free(process);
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
    *list = measure_regions(making->from, NULL);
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
    uint64_t a = ((const struct memo *)left)->report.calls;
    uint64_t b = ((const struct memo *)right)->report.calls;
    return (a < b) - (a > b);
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
    calltree_merge(tree, &making->from->calltree);
    size_t nodes = tree->places.count, weights = tree->weight_count;
    calltree_thin(tree, SIZE_MAX, making->step->list_bytes);
    note(making, "profile nodes, with the samples of the rest in their callers", tree->places.count,
         nodes);
    if (tree->places.count == nodes)
        note(making, "slices of the profile, widened to hold all", tree->weight_count, weights);
}

static void keep_notices(struct making *making)
{
    const struct diagnostics *from = &making->from->diagnostics;
    struct bytes *text = &making->thinned;
    for (size_t i = 0; i < from->count; i++)
        diagnostics_set(&making->to->diagnostics, from->list[i].topic, from->list[i].message);
    if (making->step->most_bins)
        append_text(text, text->size ? "; bins are wider" : "bins are wider");
    if (!making->step->has_process_samples)
        append_text(text, "; only the job has samples of usage");
    bytes_append(text, "", 1);
    if (text->size > 1 && !diagnostics_get(from, "thinned"))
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
    job->calltree = (struct calltree){0};
    job->memos = (struct memos){0};
    job->overview = overview_create();
    int status = measure_overview(from, now_ms, job->overview);
    for (size_t i = 0; i < from->process_count; i++) {
        int error = borrow_process(making, from->processes[i]);
        status = error ? error : status;
    }
    return status;
}

int kept_make(struct kept *kept, struct job *job, unsigned step, int64_t now_ms)
{
    struct making making = {job, &kept->job, &steps[step], {0}};
    *kept = (struct kept){0};
    int error = borrow_job(&making, now_ms);
    if (error)
        return error;
    kept->sum = fold_unremarkable(&making);
    keep_regions(&making);
    keep_profile(&making);
    keep_newest_annotations(&making);
    keep_busiest_memos(&making);
    keep_notices(&making);
    struct saving saving = {
        .scope = job->info.life.state == STATE_RUNNING ? SAVE_WHOLE : SAVE_FINAL,
        .out = &kept->sections,
        .is_kept = true,
        .most_bins = steps[step].most_bins,
        .most_bytes = KEPT_MAX_SECTION_BYTES,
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

int kept_decode(const char *text, struct bytes *sections)
{
    uint64_t checksum = 0;
    base64_decode(sections, text);
    if (sections->size < sizeof checksum)
        return -EBADMSG;
    sections->size -= sizeof checksum;
    memcpy(&checksum, sections->data + sections->size, sizeof checksum);
    return checksum == XXH3_64bits(sections->data, sections->size) ? 0 : -EBADMSG;
}

static bool life_has_times(const struct life *life)
{
    return timeline_holds(life->start_ms) && timeline_holds(life->end_ms);
}

/* What the rest of the model takes for granted, and no single part can check. */
static bool is_whole(const struct job *job)
{
    bool whole = job->overview && timeline_holds(job->overview->seen_ms) &&
                 timeline_holds(job->ready_ms) && life_has_times(&job->info.life);
    for (size_t i = 0; i < job->process_count; i++)
        whole &= job->processes[i]->name && life_has_times(&job->processes[i]->life);
    return whole;
}

int kept_load(struct job *job, struct reader in)
{
    size_t size = (size_t)(in.end - in.at);
    struct loading loading = {
        .in = &in, .is_kept = true, .allowance = LOAD_BYTES + LOAD_PER_BYTE * size};
    return size <= KEPT_MAX_SECTION_BYTES && job_load_sections(job, &loading) == 0 && is_whole(job)
               ? 0
               : -EBADMSG;
}
