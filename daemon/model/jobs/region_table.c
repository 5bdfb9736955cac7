#include "daemon/model/jobs/region_table.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/hash.h"

struct entry {
    struct region_row row;
    const struct process *process; /* whose streams are being added */
    uint64_t process_ns;
    UT_hash_handle hh;
};

/* The sum of folded processes counts towards the mean, but is nobody's least or most. */
static void finish_process(struct entry *entry)
{
    struct region_row *row = &entry->row;
    if (!entry->process)
        return;
    row->processes += entry->process->folded ? entry->process->folded : 1;
    if (!row->least || row->least->folded ||
        (!entry->process->folded && entry->process_ns < row->least_ns)) {
        row->least = entry->process;
        row->least_ns = entry->process_ns;
    }
    if (!row->most || row->most->folded ||
        (!entry->process->folded && entry->process_ns > row->most_ns)) {
        row->most = entry->process;
        row->most_ns = entry->process_ns;
    }
    entry->process_ns = 0;
}

static void add_stream(struct entry **entries, const struct stream *stream)
{
    for (size_t i = 0; i < stream->region_count; i++) {
        const struct region *region = &stream->regions[i];
        if (region->totals.count == 0 && region->totals.open_ns == 0)
            continue;
        const char *name = stream_region_name(stream, i);
        struct entry *entry = NULL;
        HASH_FIND_STR(*entries, name, entry);
        if (!entry) {
            entry = alloc_zeroed(1, sizeof *entry);
            entry->row.region.name = alloc_text(name);
            HASH_ADD_KEYPTR(hh, *entries, entry->row.region.name, strlen(name), entry);
        }
        if (entry->process != stream->process)
            finish_process(entry);
        entry->process = stream->process;
        entry->process_ns += region->totals.total_ns;
        region_merge(&entry->row.region, region);
    }
}

static int compare_rows(const void *left, const void *right)
{
    const struct region *a = &((const struct region_row *)left)->region;
    const struct region *b = &((const struct region_row *)right)->region;
    if (a->totals.self_ns != b->totals.self_ns)
        return a->totals.self_ns > b->totals.self_ns ? -1 : 1;
    return strcmp(a->name, b->name);
}

void region_table_collect(struct region_table *table, const struct process *const *processes,
                          size_t count)
{
    struct entry *entries = NULL;
    *table = (struct region_table){0};
    for (size_t p = 0; p < count; p++) {
        for (size_t s = 0; s < processes[p]->stream_count; s++) {
            add_stream(&entries, processes[p]->streams[s]);
            table->errors += processes[p]->streams[s]->errors;
        }
    }
    table->rows = alloc_zeroed(HASH_COUNT(entries), sizeof *table->rows);
    struct entry *entry = entries;
    HASH_CLEAR(hh, entries);
    while (entry) {
        struct entry *next = entry->hh.next;
        finish_process(entry);
        table->rows[table->count++] = entry->row;
        free(entry);
        entry = next;
    }
    qsort(table->rows, table->count, sizeof *table->rows, compare_rows);
}

void region_table_build(struct region_table *table, const struct job *job,
                        const struct process *process)
{
    if (process)
        region_table_collect(table, &process, 1);
    else
        region_table_collect(table, (const struct process *const *)job->processes,
                             job->process_count);
}

void region_table_free(struct region_table *table)
{
    for (size_t i = 0; i < table->count; i++)
        region_free(&table->rows[i].region);
    free(table->rows);
    *table = (struct region_table){0};
}
