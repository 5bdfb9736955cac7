/* The tables of regions and of usage. */
#include "cli/export/csv.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/export/export.h"
#include "cli/files/output.h"
#include "cli/terminal/complain.h"
#include "common/csv.h"

static const char *const region_keys[] = {"count",   "total_s", "self_s",    "open_s", "min_s",
                                          "max_s",   "p50_s",   "p90_s",     "p99_s",  "cpu_s",
                                          "vmem_kb", "rss_kb",  "processes", NULL};

/* Time, CPU, and a metric for each bit: the daemon may know more of them than this program. */
enum { USAGE_MOST_COLUMNS = 2 + 64 };

void csv_put_text(FILE *out, const char *text)
{
    struct bytes cell = {0};
    csv_append_text(&cell, text);
    if (cell.size)
        fwrite(cell.data, 1, cell.size, out);
    bytes_free(&cell);
}

/* To the nanosecond, without an exponent. What was not measured is empty. */
static void put_number(FILE *out, const cJSON *item)
{
    double value = json_value(item);
    if (isnan(value) || value == floor(value)) {
        fputs(json_digits(item, "").text, out);
        return;
    }
    struct figure figure = format_figure("%.9f", value);
    int length = (int)strlen(figure.text);
    while (figure.text[length - 1] == '0' && figure.text[length - 2] != '.')
        length--;
    fprintf(out, "%.*s", length, figure.text);
}

static void write_regions(FILE *out, const cJSON *regions)
{
    fputs("name", out);
    for (const char *const *key = region_keys; *key; key++)
        fprintf(out, ",%s", *key);
    fputc('\n', out);
    const cJSON *region = NULL;
    cJSON_ArrayForEach (region, regions) {
        csv_put_text(out, json_string(region, "name"));
        for (const char *const *key = region_keys; *key; key++) {
            fputc(',', out);
            put_number(out, json_at(region, *key));
        }
        fputc('\n', out);
    }
}

int export_csv_regions(struct source *source, const char *path)
{
    if (json_count(source->document, "regions.regions") == 0)
        return complain("%s has no regions", source->title.text);
    FILE *out = output_next(path, "");
    if (out)
        write_regions(out, json_at(source->document, "regions.regions"));
    return output_finish(EXIT_SUCCESS);
}

static void write_usage(FILE *out, const cJSON *usage)
{
    const cJSON *cells[USAGE_MOST_COLUMNS];
    size_t count = 0;
    const cJSON *column = NULL;
    cJSON_ArrayForEach (column, usage) {
        /* Descriptions, phases and marks are lists of objects, or empty. */
        if (!column->child || cJSON_IsObject(column->child) || count == USAGE_MOST_COLUMNS)
            continue;
        fputs(count ? "," : "", out);
        csv_put_text(out, column->string);
        cells[count++] = column->child;
    }
    fputc('\n', out);
    while (count > 0 && cells[0]) {
        for (size_t i = 0; i < count; i++) {
            put_number(out, cells[i]);
            fputc(i + 1 < count ? ',' : '\n', out);
            cells[i] = cells[i] ? cells[i]->next : NULL;
        }
    }
}

int export_csv_usage(struct source *source, const char *path)
{
    if (json_count(source->document, "usage.time_ms") == 0)
        return complain("%s has no samples of CPU time and memory", source->title.text);
    FILE *out = output_next(path, "");
    if (out)
        write_usage(out, json_at(source->document, "usage"));
    return output_finish(EXIT_SUCCESS);
}

int export_csv(struct source *source, const char *path)
{
    const cJSON *process = NULL;
    cJSON_ArrayForEach (process, json_at(source->document, "report.processes"))
        if (source_lists_events(process))
            return export_csv_events(source, path);
    if (json_count(source->document, "usage.time_ms") == 0)
        return complain("%s has no events, and no samples of CPU time and memory",
                        source->title.text);
    export_note("%s has no events, so this is --table usage", source->title.text);
    return export_csv_usage(source, path);
}
