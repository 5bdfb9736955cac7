/* A job as Charm++ summaries: a thread is a processor, and a region an entry point.
 *
 * A process without regions has only its CPU time, summed over threads. It fills as many
 * processors as that takes, and its program is the entry point. */
#include "cli/export/projections.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/export/export.h"
#include "cli/export/remainder.h"
#include "cli/files/output.h"
#include "cli/terminal/complain.h"
#include "cli/terminal/page.h"
#include "common/alloc.h"

enum {
    MOST_BINS = 10000,
    MOST_VALUES = 2000000, /* in one reply of /threads */
    LEAST_BINS = 10,
    MOST_LAYERS = 4096,
};

/* One of /threads. */
struct row {
    const cJSON *item;
    double rank, pid;
    size_t place;
    int layers; /* how many processors it takes */
};

struct conversion {
    struct source *source;
    cJSON *threads;
    struct row *rows; /* by rank, then as they joined */
    size_t row_count;
    struct summary_set set;

    size_t written;
    cJSON *process;              /* /threads of the one that is being written, with their regions */
    const cJSON *thread;         /* the next of those */
    uint8_t *busy;               /* of the processor that is being written */
    struct entry_totals *totals; /* likewise */
    double calls;                /* of regions, in all files so far */
    bool cut, pooled;
};

static bool is_thread(const struct row *row)
{
    return json_at(row->item, "thread") != NULL;
}

/* Truncated, as Charm++ does; the nudge keeps 0.029 of 0.1 from becoming 28. */
static int percent_of(const cJSON *busy_s, double bin_s)
{
    return (int)fmin(fmax(100 * json_value(busy_s) / bin_s + 1e-9, 0), 100 * MOST_LAYERS);
}

static int count_layers(const struct row *row, double bin_s)
{
    int most = 1;
    const cJSON *value = NULL;
    cJSON_ArrayForEach (value, json_at(row->item, "values"))
        most = percent_of(value, bin_s) > most ? percent_of(value, bin_s) : most;
    return is_thread(row) ? 1 : (most + 99) / 100;
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return (a->place > b->place) - (a->place < b->place);
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry_point *a = left, *b = right;
    return a->chare != b->chare ? (int)a->chare - (int)b->chare : strcmp(a->name, b->name);
}

static int get_threads(struct conversion *conversion, size_t bins)
{
    struct source *source = conversion->source;
    struct figure points = format_figure("%zu", bins);
    cJSON_Delete(conversion->threads);
    int status = source_get(
        source, "/threads",
        API_QUERY("job", source->job.text, "pid", source_pid(source), "points", points.text),
        &conversion->threads);
    conversion->row_count = (size_t)json_count(conversion->threads, "threads");
    if (status == EXIT_SUCCESS && conversion->row_count == 0)
        return complain("%s has no threads: it entered no region, and millimon run did not "
                        "measure it",
                        source->title.text);
    return status;
}

/* The first request tells how fine the second can afford to be. */
static int fetch(struct conversion *conversion)
{
    if (get_threads(conversion, LEAST_BINS) != EXIT_SUCCESS)
        return EXIT_FAILURE;
    double bins = fmin(fmax(MOST_VALUES / (double)conversion->row_count, LEAST_BINS), MOST_BINS);
    if (get_threads(conversion, (size_t)bins) != EXIT_SUCCESS)
        return EXIT_FAILURE;
    const cJSON *first = cJSON_GetArrayItem(json_at(conversion->threads, "threads"), 0);
    conversion->set.bin_count = (size_t)json_count(first, "values");
    conversion->set.bin_s = json_number(conversion->threads, "bin_ms") / 1000;
    if (conversion->set.bin_count == 0)
        return complain("%s has not run for a whole bin", conversion->source->title.text);
    int status = remainder_add_row(conversion->source, conversion->threads);
    conversion->row_count = (size_t)json_count(conversion->threads, "threads");
    return status;
}

static void list_rows(struct conversion *conversion)
{
    struct row *row = conversion->rows;
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, json_at(conversion->threads, "threads")) {
        *row = (struct row){item, fmin(json_number(item, "rank"), INFINITY),
                            json_number(item, "pid"), (size_t)(row - conversion->rows), 0};
        row->layers = count_layers(row, conversion->set.bin_s);
        conversion->set.processor_count += (size_t)row->layers;
        row++;
    }
    qsort(conversion->rows, conversion->row_count, sizeof *row, compare_rows);
}

static void list_entries(struct conversion *conversion)
{
    struct entry_point *entries = conversion->set.entries;
    size_t count = 0;
    const cJSON *region = NULL;
    cJSON_ArrayForEach (region, json_at(conversion->source->document, "regions.regions"))
        entries[count++] = (struct entry_point){CHARE_REGIONS, json_string(region, "name")};
    for (size_t i = 0; i < conversion->row_count; i++)
        if (!is_thread(&conversion->rows[i]))
            entries[count++] =
                (struct entry_point){CHARE_PROGRAMS, json_string(conversion->rows[i].item, "name")};
    qsort(entries, count, sizeof *entries, compare_entries);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || compare_entries(&entries[i - 1], &entries[i]) != 0)
            entries[conversion->set.entry_count++] = entries[i];
}

static void lay_out(struct conversion *conversion)
{
    size_t most_entries =
        (size_t)json_count(conversion->source->document, "regions.regions") + conversion->row_count;
    conversion->rows = alloc_zeroed(conversion->row_count, sizeof *conversion->rows);
    conversion->set.entries = alloc_zeroed(most_entries, sizeof *conversion->set.entries);
    conversion->totals = alloc_zeroed(most_entries, sizeof *conversion->totals);
    conversion->busy = alloc_zeroed(conversion->set.bin_count, 1);
    list_rows(conversion);
    list_entries(conversion);
}

/* NULL for a region that a running job entered since the list was made. */
static struct entry_totals *totals_of(struct conversion *conversion, enum chare chare,
                                      const char *name)
{
    const struct summary_set *set = &conversion->set;
    struct entry_point entry = {chare, name};
    const struct entry_point *found =
        bsearch(&entry, set->entries, set->entry_count, sizeof entry, compare_entries);
    return found ? &conversion->totals[found - set->entries] : NULL;
}

/* Adds (`sign` 1) or takes away (-1) the regions of a process or a thread. */
static void add_regions(struct conversion *conversion, const cJSON *owner, double sign)
{
    const cJSON *region = NULL;
    cJSON_ArrayForEach (region, json_at(owner, "regions")) {
        struct entry_totals *totals =
            totals_of(conversion, CHARE_REGIONS, json_string(region, "name"));
        if (!totals)
            continue;
        totals->time_s += sign * json_number(region, "self_s");
        totals->calls += sign * json_number(region, "count");
        totals->longest_s = fmax(totals->longest_s, json_number(region, "max_s"));
    }
}

/* Fetches a process's threads, and leaves in the totals what none of them accounts for. The threads
 * are asked for last, so that a running job's progress does not pass for that. */
static int begin_process(struct conversion *conversion, const struct row *row)
{
    struct source *source = conversion->source;
    struct json_digits pid = json_digits(row->item, "pid");
    cJSON *regions = NULL;
    cJSON_Delete(conversion->process);
    conversion->process = NULL;
    int status = source_get(source, "/regions", API_QUERY("job", source->job.text, "pid", pid.text),
                            &regions);
    if (status == EXIT_SUCCESS)
        status = source_get(source, "/threads",
                            API_QUERY("job", source->job.text, "pid", pid.text, "points", "10"),
                            &conversion->process);
    add_regions(conversion, regions, 1);
    cJSON_Delete(regions);
    conversion->thread = cJSON_GetArrayItem(json_at(conversion->process, "threads"), 0);
    for (const cJSON *thread = conversion->thread; thread; thread = thread->next)
        add_regions(conversion, thread, -1);
    for (size_t i = 0; i < conversion->set.entry_count; i++) {
        if (conversion->totals[i].calls <= 0)
            conversion->totals[i] = (struct entry_totals){0};
        else if (conversion->thread && conversion->thread->next)
            conversion->pooled = true;
    }
    return status;
}

static int credit_thread(struct conversion *conversion, const struct row *row)
{
    bool first = row == conversion->rows || row[-1].pid != row->pid || !is_thread(row - 1);
    if (first && begin_process(conversion, row) != EXIT_SUCCESS)
        return EXIT_FAILURE;
    add_regions(conversion, conversion->thread, 1);
    conversion->thread = conversion->thread ? conversion->thread->next : NULL;
    for (size_t i = 0; i < conversion->set.entry_count; i++)
        conversion->calls += conversion->totals[i].calls;
    return EXIT_SUCCESS;
}

/* Takes what lies between `layer` and `layer` + 1 processors' worth. Returns its seconds. */
static double fill_bins(struct conversion *conversion, const struct row *row, int layer)
{
    double bin_s = conversion->set.bin_s, sum_s = 0;
    const cJSON *value = cJSON_GetArrayItem(json_at(row->item, "values"), 0);
    for (size_t i = 0; i < conversion->set.bin_count; i++, value = value ? value->next : NULL) {
        conversion->busy[i] = (uint8_t)fmin(fmax(percent_of(value, bin_s) - 100 * layer, 0), 100);
        sum_s += fmin(fmax(json_value(value) - layer * bin_s, 0), bin_s);
    }
    return sum_s;
}

static int write_processor(struct conversion *conversion, const struct row *row, int layer,
                           const char *path)
{
    const char *name = json_string(row->item, "name");
    double busy_s = fill_bins(conversion, row, layer);
    memset(conversion->totals, 0, conversion->set.entry_count * sizeof *conversion->totals);
    if (!is_thread(row))
        *totals_of(conversion, CHARE_PROGRAMS, name) = (struct entry_totals){busy_s, 1, busy_s};
    else if (credit_thread(conversion, row) != EXIT_SUCCESS)
        return EXIT_FAILURE;

    size_t number = conversion->written++;
    FILE *out = output_next(path, format_figure(".%zu.sum", number).text);
    if (!out)
        return EXIT_FAILURE;
    conversion->cut |= !projections_write_processor(out, &conversion->set, number, conversion->busy,
                                                    conversion->totals);
    return EXIT_SUCCESS;
}

static int write_files(struct conversion *conversion, const char *path)
{
    FILE *out = output_next(path, ".sum.sts");
    if (!out)
        return EXIT_FAILURE;
    projections_write_index(out, &conversion->set);
    for (size_t i = 0; i < conversion->row_count; i++)
        for (int layer = 0; layer < conversion->rows[i].layers; layer++)
            if (write_processor(conversion, &conversion->rows[i], layer, path) != EXIT_SUCCESS)
                return EXIT_FAILURE;
    return EXIT_SUCCESS;
}

/* The set that this one replaces may have had more processors. */
static void remove_leftovers(const char *path, size_t number)
{
    char name[PATH_MAX];
    while (snprintf(name, sizeof name, "%s.%zu.sum", path, number++) < PATH_MAX &&
           unlink(name) == 0)
        continue;
}

static void note_limits(const struct conversion *conversion, const char *path)
{
    double calls = 0;
    const cJSON *region = NULL;
    cJSON_ArrayForEach (region, json_at(conversion->source->document, "regions.regions"))
        calls += json_number(region, "count");
    if (calls > conversion->calls)
        export_note("%s calls are left out, since the threads that made them are not kept",
                    format_count(calls - conversion->calls).text);
    if (conversion->pooled)
        export_note("calls whose thread is not known went to their process's first thread");
    if (conversion->cut)
        export_note("some totals were cut to the format's most: 2^31-1 calls or microseconds");
    char combined[PATH_MAX];
    if (snprintf(combined, sizeof combined, "%s.sum", path) < PATH_MAX &&
        access(combined, F_OK) == 0)
        export_note("move %s away, or Projections will fail to load these files", combined);
}

/* The files have no place for a processor's name. */
static void print_legend(const struct conversion *conversion)
{
    struct table table = {.titles = {"PE", "RANK", "PID", "THREAD", "<NAME"}};
    int first = 0;
    for (size_t i = 0; i < conversion->row_count; i++) {
        const struct row *row = &conversion->rows[i];
        struct figure numbers = row->layers > 1
                                    ? format_figure("%d-%d", first, first + row->layers - 1)
                                    : format_figure("%d", first);
        struct json_digits rank = json_digits(row->item, "rank");
        struct json_digits pid = json_digits(row->item, "pid");
        struct json_digits thread = json_digits(row->item, "thread");
        TABLE_ADD(&table, numbers.text, rank.text[0] ? rank.text : "-",
                  pid.text[0] ? pid.text : "-", thread.text[0] ? thread.text : "-",
                  json_string(row->item, "name"));
        first += row->layers;
    }
    table_finish(&table, stdout, 0, INT_MAX / 2);
}

int export_projections(struct source *source, const char *path)
{
    struct conversion conversion = {.source = source};
    int status = fetch(&conversion);
    if (status == EXIT_SUCCESS) {
        lay_out(&conversion);
        status = output_finish(write_files(&conversion, path));
    }
    if (status == EXIT_SUCCESS) {
        remove_leftovers(path, conversion.written);
        note_limits(&conversion, path);
        print_legend(&conversion);
    }
    cJSON_Delete(conversion.threads);
    cJSON_Delete(conversion.process);
    free(conversion.rows);
    free(conversion.set.entries);
    free(conversion.totals);
    free(conversion.busy);
    return status;
}
