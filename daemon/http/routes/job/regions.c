/* /regions */
#include <errno.h>
#include <math.h>

#include "daemon/http/routes/fields.h"
#include "daemon/http/routes/job/region_views.h"
#include "daemon/model/findings/evidence/shares.h"
#include "daemon/model/jobs/queries/region_table.h"
#include "daemon/model/jobs/recording/watermark.h"

static cJSON *extreme_json(const struct region_figures *row, const struct extreme *extreme)
{
    if (row->users.count == 0)
        return json_null();
    cJSON *object = json_object();
    json_set(object, "total_s", json_seconds(extreme->total_ns));
    set_who(object, extreme->who);
    return object;
}

static void set_memory(cJSON *object, const struct region_totals *totals)
{
    bool has_vmem = region_owns_change(totals->vmem_kb, totals->unexplained_vmem_kb);
    bool has_rss = region_owns_change(totals->rss_kb, totals->unexplained_rss_kb);
    json_set(object, "vmem_kb", has_vmem ? json_signed(totals->vmem_kb) : json_null());
    json_set(object, "rss_kb", has_rss ? json_signed(totals->rss_kb) : json_null());
    if (!has_vmem || !has_rss)
        json_set(object, "memory_unknown",
                 json_text("other threads may have caused the change in the process's memory"));
}

static cJSON *row_json(const struct region_figures *row, double self_ns, bool is_merged)
{
    const struct region *region = &row->region;
    const struct region_totals *totals = &region->totals;
    cJSON *object = json_object();
    json_set(object, "name", json_text(region->name));
    json_set(object, "count", json_unsigned(totals->count));
    json_set(object, "total_s", json_seconds(totals->total_ns));
    json_set(object, "self_s", json_seconds(totals->self_ns));
    json_set(object, "open_s", json_seconds(totals->open_ns));
    json_set(object, "open_self_s", json_measured_seconds(totals->open_self_ns));
    json_set(object, "share", json_real((double)region_self_ns(totals) / self_ns));
    json_set(object, "min_s", totals->count ? json_seconds(totals->min_ns) : json_null());
    json_set(object, "max_s", totals->count ? json_seconds(totals->max_ns) : json_null());
    for (size_t i = 0; i < QUANTILES; i++) {
        double ns = row->has_stated_quantiles ? row->stated_ns[i]
                                              : region_quantile_ns(region, quantiles[i].share);
        json_set(object, quantiles[i].key, json_real(round(ns) / NS_PER_S));
    }
    if (totals->amounts[AMOUNT_IDLE_NS])
        json_set(object, "idle_s", json_seconds(totals->amounts[AMOUNT_IDLE_NS]));
    if (totals->amounts[AMOUNT_BYTES])
        json_set(object, "bytes", json_unsigned(totals->amounts[AMOUNT_BYTES]));
    if (region->flags & REGION_CPU)
        json_set(object, "cpu_s", json_signed_seconds(totals->cpu_ns));
    if (region->flags & REGION_MEMORY)
        set_memory(object, totals);
    json_set(object, "processes", json_unsigned(row->users.count));
    double most_ns = (double)row->users.most.total_ns;
    double mean_ns = (double)totals->total_ns / (double)row->users.count;
    json_set(object, "least", extreme_json(row, &row->users.least));
    json_set(object, "mean_s", json_real((is_merged ? mean_ns : floor(mean_ns)) / NS_PER_S));
    json_set(object, "most", extreme_json(row, &row->users.most));
    json_set(object, "imbalance", json_real(row->users.count ? most_ns / mean_ns : NAN));
    json_set(object, "uneven", json_bool(region_is_uneven(row)));
    return object;
}

int answer_regions(const struct question *question, struct reply *reply)
{
    struct job *job = question->job;
    job_refresh(job, REFRESH_HISTOGRAMS);
    struct region_list table = region_table_build(job, question->process);
    if (question->query->view == VIEW_TREE)
        return answer_region_tree(question, &table, reply);
    struct region_time time = region_time_of_list(&table);
    double calls = 0;
    for (size_t i = 0; i < table.count; i++)
        calls += (double)table.rows[i].region.totals.count;

    uint64_t culled = 0, errors = table.errors;
    for (size_t i = 0; i < table.count && reply->body.size <= question->max_bytes; i++) {
        job_give_way(job);
        const struct region_figures *row = &table.rows[i];
        if ((double)row->region.totals.count * 100 < question->query->cull_percent * calls)
            culled++;
        else
            json_list_push(&reply->body, row_json(row, time.self_ns, job->node_count > 1));
    }
    if (reply->body.size > question->max_bytes) {
        region_list_free(&table);
        return -EMSGSIZE;
    }
    const struct region *costliest = costliest_region(&table);
    struct spread balance = job->overview ? job->overview->balance : job_balance(job);
    cJSON *object = json_object();
    json_set(object, "costliest", json_text(costliest ? costliest->name : NULL));
    region_list_free(&table);
    json_set(object, "shares_lack_open", json_bool(time.lacks_open));
    json_set(object, "errors", json_unsigned(errors));
    json_set(object, "culled", json_unsigned(culled));
    json_set(object, "imbalance", imbalance_json(&balance));
    json_set(object, "regions", reply_list(reply));
    return reply_json(reply, object);
}
