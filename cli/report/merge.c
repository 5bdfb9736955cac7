#include "cli/report/merge.h"

#include <stdlib.h>
#include <string.h>

#include "cli/client/job.h"
#include "cli/report/edit.h"

int merge_severity(const cJSON *job)
{
    if (job_is(job, "killed"))
        return 4;
    if (job_is(job, "vanished"))
        return 3;
    return json_number(job, "exit_code") > 0 ? 2
                                             : job_is(job, "running") || json_at(job, "unwatched");
}

static cJSON *report_of(const struct part *part)
{
    return edit_at(part->document, "report");
}

static void list_nodes(cJSON *report, const struct part *parts, size_t count)
{
    cJSON *nodes = cJSON_CreateArray();
    for (const struct part *part = parts; nodes && part < parts + count; part++) {
        cJSON *node = cJSON_Duplicate(json_at(report_of(part), "job"), true);
        edit_number(node, "last_seen_ms", round(part->until_ms));
        edit_copy(node, "cpu_s", json_at(report_of(part), "cpu_s"));
        edit_copy(node, "peak", json_at(report_of(part), "peak"));
        edit_copy(node, "cgroup", json_at(report_of(part), "cgroup"));
        cJSON_AddItemToArray(nodes, node);
    }
    edit_set(report, "nodes", nodes);
}

/* Of equally bad endings, the first is the likeliest cause of the rest. */
static void merge_job(cJSON *report, const struct part *parts, size_t count)
{
    const cJSON *worst = NULL;
    double start_ms = INFINITY, until_ms = -INFINITY;
    for (const struct part *part = parts; part < parts + count; part++) {
        const cJSON *job = json_at(report_of(part), "job");
        int worse = worst ? merge_severity(job) - merge_severity(worst) : 1;
        if (worse > 0 || (worse == 0 && json_number(job, "end_ms") < json_number(worst, "end_ms")))
            worst = job;
        start_ms = fmin(start_ms, part->start_ms);
        until_ms = fmax(until_ms, round(part->until_ms));
    }
    cJSON *job = edit_copy(report, "job", worst);
    edit_number(job, "id", NAN);
    edit_number(job, "start_ms", start_ms);
    edit_number(job, "end_ms", job_is(job, "running") ? NAN : until_ms);
    edit_number(report, "wall_s", (until_ms - start_ms) / 1000);
}

static void add_members(cJSON *sum, const cJSON *object)
{
    for (const cJSON *item = cJSON_IsObject(object) ? object->child : NULL; item; item = item->next)
        edit_number(sum, item->string,
                    add_measured(json_number(sum, item->string), json_value(item)));
}

static void merge_totals(cJSON *report, const struct part *parts, size_t count)
{
    edit_number(report, "cpu_s", NAN);
    edit_number(report, "busy_s", NAN);
    cJSON *peak = edit_set(report, "peak", cJSON_CreateObject());
    cJSON *io = edit_set(report, "io", cJSON_CreateObject());
    cJSON *notices = edit_set(report, "notices", cJSON_CreateObject());
    edit_copy(report, "source", json_at(report_of(parts), "source"));
    for (const struct part *part = parts; part < parts + count; part++) {
        const cJSON *own = report_of(part), *notice = NULL;
        edit_add(report, "cpu_s", json_number(own, "cpu_s"));
        edit_add(report, "busy_s", json_number(own, "busy_s"));
        add_members(peak, json_at(own, "peak"));
        add_members(io, json_at(own, "io"));
        cJSON_ArrayForEach (notice, json_at(own, "notices"))
            if (notice->string)
                edit_copy(notices, notice->string, notice);
        if (strcmp(json_string(own, "source"), json_string(report, "source")) != 0)
            edit_text(notices, "source",
                      "some nodes' busy time is time in regions and others' is CPU time, so the "
                      "imbalance compares unlike things");
    }
}

/* A daemon gives no imbalance for a lone rank. The caller deletes the result, which may be NULL. */
static cJSON *balance_of(const cJSON *report)
{
    if (json_at(report, "imbalance"))
        return cJSON_Duplicate(json_at(report, "imbalance"), true);
    const cJSON *process = NULL, *busiest = NULL;
    double busy_s = 0;
    cJSON_ArrayForEach (process, json_at(report, "processes")) {
        if (!json_at(process, "rank") || isnan(json_number(process, "busy_s")))
            continue;
        busy_s += json_number(process, "busy_s");
        if (!(json_number(process, "busy_s") <= json_number(busiest, "busy_s")))
            busiest = process;
    }
    cJSON *balance = busiest ? cJSON_CreateObject() : NULL;
    edit_number(balance, "ranks", 1);
    edit_number(balance, "least_s", busy_s);
    edit_number(balance, "mean_s", busy_s);
    edit_number(balance, "most_s", busy_s);
    cJSON *slowest = edit_set(balance, "slowest", cJSON_CreateObject());
    edit_copy(slowest, "pid", json_at(busiest, "pid"));
    edit_copy(slowest, "rank", json_at(busiest, "rank"));
    return balance;
}

static void merge_imbalance(cJSON *report, const struct part *parts, size_t count)
{
    cJSON *all = edit_set(report, "imbalance", cJSON_CreateObject());
    double total_s = 0;
    for (const struct part *part = parts; part < parts + count; part++) {
        cJSON *own = balance_of(report_of(part));
        if (!own)
            continue;
        edit_add(all, "ranks", json_number(own, "ranks"));
        total_s += json_number(own, "ranks") * json_number(own, "mean_s");
        edit_number(all, "least_s", fmin(json_number(all, "least_s"), json_number(own, "least_s")));
        if (!(json_number(own, "most_s") <= json_number(all, "most_s"))) {
            edit_number(all, "most_s", json_number(own, "most_s"));
            edit_text(edit_copy(all, "slowest", json_at(own, "slowest")), "host", part->host);
        }
        cJSON_Delete(own);
    }
    edit_number(all, "mean_s", total_s / json_number(all, "ranks"));
    edit_number(all, "ratio", json_number(all, "most_s") / json_number(all, "mean_s"));
    if (!(json_number(all, "ranks") >= 2))
        edit_set(report, "imbalance", cJSON_CreateNull());
}

/* Kills come first, then the nearest time to the limit, then the fullest. */
static double danger(const cJSON *cgroup)
{
    if (json_number(cgroup, "oom_kills") > 0)
        return 4;
    if (json_number(cgroup, "limit_in_s") >= 0)
        return 2 + 1 / (1 + json_number(cgroup, "limit_in_s"));
    double share = json_number(cgroup, "used_kb") / json_number(cgroup, "limit_kb");
    return isnan(share) ? -1 : fmin(share, 1);
}

/* A limit holds for one node, so limits do not add up. */
static void merge_cgroup(cJSON *report, const struct part *parts, size_t count)
{
    const struct part *worst = parts;
    double kills = NAN;
    for (const struct part *part = parts; part < parts + count; part++) {
        const cJSON *own = json_at(report_of(part), "cgroup");
        kills = add_measured(kills, json_number(own, "oom_kills"));
        if (danger(own) > danger(json_at(report_of(worst), "cgroup")))
            worst = part;
    }
    cJSON *cgroup = edit_copy(report, "cgroup", json_at(report_of(worst), "cgroup"));
    edit_number(cgroup, "oom_kills", kills);
    edit_text(cgroup, "host", worst->host);
}

/* Pids repeat between nodes, so each item gets its host. */
static cJSON *gather(const struct part *parts, size_t count, const char *path)
{
    cJSON *all = cJSON_CreateArray();
    for (const struct part *part = parts; all && part < parts + count; part++) {
        cJSON *own = edit_at(part->document, path);
        while (own && cJSON_IsArray(own) && own->child) {
            cJSON *item = cJSON_DetachItemViaPointer(own, own->child);
            edit_text(item, "host", part->host);
            if (job_is(item, "running"))
                edit_number(item, "last_seen_ms", round(part->until_ms));
            cJSON_AddItemToArray(all, item);
        }
    }
    return all;
}

/* Nodes sample at different moments, so the series are those of the one that used most memory. */
static cJSON *merge_usage(const struct part *parts, size_t count)
{
    const struct part *largest = parts;
    for (const struct part *part = parts; part < parts + count; part++)
        if (json_number(report_of(part), "peak.rss_kb") >
            fmax(0, json_number(report_of(largest), "peak.rss_kb")))
            largest = part;
    cJSON *phases = gather(parts, count, "usage.phases");
    cJSON *marks = gather(parts, count, "usage.marks");
    cJSON *usage = cJSON_DetachItemFromObjectCaseSensitive(largest->document, "usage");
    edit_text(usage, "host", largest->host);
    edit_set(usage, "phases", phases);
    edit_set(usage, "marks", marks);
    return usage;
}

cJSON *merge_parts(const struct part *parts, size_t count)
{
    cJSON *document = count == 1 ? cJSON_Duplicate(parts->document, true) : cJSON_CreateObject();
    if (count > 1) {
        cJSON *report = edit_set(document, "report", cJSON_CreateObject());
        merge_job(report, parts, count);
        merge_totals(report, parts, count);
        merge_imbalance(report, parts, count);
        merge_cgroup(report, parts, count);
        edit_set(report, "processes", gather(parts, count, "report.processes"));
        edit_set(document, "regions", merge_regions(parts, count));
        edit_set(document, "usage", merge_usage(parts, count));
    } else {
        edit_text(edit_at(document, "report.imbalance.slowest"), "host", parts->host);
    }
    list_nodes(edit_at(document, "report"), parts, count);
    return document;
}
