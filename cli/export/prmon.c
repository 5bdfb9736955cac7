/* prmon's table and summary, from /usage. */
#include <math.h>
#include <stdlib.h>

#include "cli/export/export.h"
#include "cli/export/prmon_text.h"

/* 0 for what is unknown or negative. */
static int64_t whole(double value)
{
    return value > 0 ? llround(fmin(value, 9e18)) : 0;
}

/* Reads one cell of each column, and moves on. */
static struct sample next_sample(const cJSON *cells[USAGE_FIELDS])
{
    struct sample sample = {0};
    for (int field = 0; field < USAGE_FIELDS; field++) {
        double value = json_value(cells[field]);
        bool is_time = usage_metrics[field].unit == UNIT_NS;
        if (!isnan(value))
            sample_set(&sample, field, whole(is_time ? value * NS_PER_S : value));
        cells[field] = cells[field] ? cells[field]->next : NULL;
    }
    return sample;
}

static void write_table(FILE *out, const cJSON *usage, const cJSON *subject,
                        struct prmon_values *values)
{
    const cJSON *cells[USAGE_FIELDS];
    for (int field = 0; field < USAGE_FIELDS; field++)
        cells[field] = cJSON_GetArrayItem(json_at(usage, usage_metrics[field].key), 0);
    fputs(prmon_heading().text, out);
    const cJSON *time = NULL;
    cJSON_ArrayForEach (time, json_at(usage, "time_ms")) {
        double time_ms = json_value(time);
        struct sample sample = next_sample(cells);
        sample.time_ns = whole((time_ms - json_number(subject, "start_ms")) * NS_PER_MS);
        if (!sample_has(&sample, USAGE_PROCESSES))
            sample_set(&sample, USAGE_PROCESSES, 1); /* whoever sent it */
        prmon_take(values, &sample);
        fputs(prmon_row(values, whole(time_ms) / 1000).text, out);
    }
}

int export_prmon(struct source *source)
{
    if (json_count(source->document, "usage.time_ms") == 0)
        return complain("%s has no samples of CPU time and memory", source->title.text);
    const cJSON *report = json_at(source->document, "report");
    const cJSON *process = source->pid ? cJSON_GetArrayItem(json_at(report, "processes"), 0) : NULL;
    struct prmon_values values = {0};
    /* Events and the kernel know of peaks that fell between two samples. */
    for (int field = USAGE_VMEM_KB; field <= USAGE_SWAP_KB; field++)
        values.peak[field] = whole(
            json_number(json_at(process ? process : report, "peak"), usage_metrics[field].key));

    write_table(output_next(source->path, ".txt"), json_at(source->document, "usage"),
                process ? process : json_at(report, "job"), &values);
    char *summary = prmon_summary(&values, NULL);
    fprintf(output_next(source->path, ".json"), "%s\n", summary);
    free(summary);
    return output_finish(EXIT_SUCCESS);
}
