#include "daemon/model/jobs/region_table.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/intern.h"

/* The sum of folded processes counts towards the mean, but is nobody's least or most. */
static void finish_process(struct region_row *row)
{
    if (!row->process)
        return;
    row->processes += row->process->folded ? row->process->folded : 1;
    if (!row->least || row->least->folded ||
        (!row->process->folded && row->process_ns < row->least_ns)) {
        row->least = row->process;
        row->least_ns = row->process_ns;
    }
    if (!row->most || row->most->folded ||
        (!row->process->folded && row->process_ns > row->most_ns)) {
        row->most = row->process;
        row->most_ns = row->process_ns;
    }
    row->process_ns = 0;
}

static void add_stream(struct region_table *table, struct intern *names,
                       const struct stream *stream)
{
    for (size_t i = 0; i < stream->region_count; i++) {
        const struct region *region = &stream->regions[i];
        if (region->totals.count == 0 && region->totals.open_ns == 0)
            continue;
        const char *name = stream_region_name(stream, i);
        uint32_t number = intern_add(names, name, strlen(name));
        table->rows = alloc_extend(table->rows, &table->count, number + 1, sizeof *table->rows);
        struct region_row *row = &table->rows[number];
        if (!row->region.name)
            row->region.name = alloc_text(name);
        if (row->process != stream->process)
            finish_process(row);
        row->process = stream->process;
        row->process_ns += region->totals.total_ns;
        region_merge(&row->region, region);
    }
}

static int compare_rows(const void *left, const void *right)
{
    const struct region *a = &((const struct region_row *)left)->region;
    const struct region *b = &((const struct region_row *)right)->region;
    int order = COMPARE(b->totals.self_ns, a->totals.self_ns);
    return order ? order : strcmp(a->name, b->name);
}

void region_table_collect(struct region_table *table, const struct process *const *processes,
                          size_t count)
{
    struct intern names = {0};
    *table = (struct region_table){0};
    for (size_t p = 0; p < count; p++) {
        for (size_t s = 0; s < processes[p]->stream_count; s++) {
            add_stream(table, &names, processes[p]->streams[s]);
            table->errors += processes[p]->streams[s]->errors;
        }
    }
    intern_free(&names);
    for (size_t i = 0; i < table->count; i++)
        finish_process(&table->rows[i]);
    if (table->count > 0)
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
