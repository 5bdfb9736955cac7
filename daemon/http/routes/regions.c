/* /regions */
#include <math.h>

#include "daemon/http/routes/fields.h"
#include "daemon/model/jobs/region_table.h"
#include "daemon/model/jobs/watermark.h"

static cJSON *quantile_json(const struct region *region, double share)
{
    return json_real(round(region_quantile_ns(region, share)) / NS_PER_S);
}

static cJSON *extreme_json(const struct process *process, uint64_t total_ns)
{
    if (!process)
        return json_null();
    cJSON *object = json_object();
    json_set(object, "total_s", json_seconds(total_ns));
    set_process(object, process);
    return object;
}

static cJSON *row_json(const struct region_row *row)
{
    const struct region *region = &row->region;
    const struct region_totals *totals = &region->totals;
    cJSON *object = json_object();
    json_set(object, "name", json_text(region->name));
    json_set(object, "count", json_unsigned(totals->count));
    json_set(object, "total_s", json_seconds(totals->total_ns));
    json_set(object, "self_s", json_seconds(totals->self_ns));
    json_set(object, "open_s", json_seconds(totals->open_ns));
    json_set(object, "min_s", totals->count ? json_seconds(totals->min_ns) : json_null());
    json_set(object, "max_s", totals->count ? json_seconds(totals->max_ns) : json_null());
    json_set(object, "p50_s", quantile_json(region, 0.5));
    json_set(object, "p90_s", quantile_json(region, 0.9));
    json_set(object, "p99_s", quantile_json(region, 0.99));
    if (region->flags & REGION_CPU)
        json_set(object, "cpu_s", json_signed_seconds(totals->cpu_ns));
    if (region->flags & REGION_MEMORY) {
        json_set(object, "vmem_kb", json_signed(totals->vmem_kb));
        json_set(object, "rss_kb", json_signed(totals->rss_kb));
    }
    json_set(object, "processes", json_unsigned(row->processes));
    json_set(object, "least", extreme_json(row->least, row->least_ns));
    json_set(object, "mean_s",
             row->processes ? json_seconds(totals->total_ns / row->processes) : json_null());
    json_set(object, "most", extreme_json(row->most, row->most_ns));
    json_set(object, "imbalance",
             json_real((double)row->most_ns * (double)row->processes / (double)totals->total_ns));
    return object;
}

static int reply_with_table(const struct question *question, const struct region_table *table,
                            struct reply *reply)
{
    double calls = 0;
    for (size_t i = 0; i < table->count; i++)
        calls += (double)table->rows[i].region.totals.count;

    struct bytes regions = {0};
    size_t culled = 0;
    for (size_t i = 0; i < table->count; i++) {
        const struct region_row *row = &table->rows[i];
        if ((double)row->region.totals.count * 100 < question->query->cull_percent * calls)
            culled++;
        else
            json_list_push(&regions, row_json(row));
        if (regions.size > question->max_bytes)
            return json_list_abandon(&regions);
    }
    cJSON *object = json_object();
    json_set(object, "errors", json_unsigned(table->errors));
    json_set(object, "culled", json_unsigned(culled));
    json_set(object, "imbalance", imbalance_json(question->job));
    json_set(object, "regions", json_list_finish(&regions));
    return reply_json(reply, object);
}

int answer_regions(const struct question *question, struct reply *reply)
{
    struct region_table table;
    job_refresh(question->job, REFRESH_HISTOGRAMS);
    region_table_build(&table, question->job, question->process);
    int error = reply_with_table(question, &table, reply);
    region_table_free(&table);
    return error;
}
