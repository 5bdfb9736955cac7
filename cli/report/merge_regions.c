#include <stdlib.h>
#include <string.h>

#include "cli/report/edit.h"
#include "cli/report/merge.h"

static void add_region(cJSON *sum, const cJSON *region)
{
    static const char *const totals[] = {"count", "total_s", "self_s", "open_s",
                                         "cpu_s", "vmem_kb", "rss_kb", "processes"};
    static const char *const quantiles[] = {"p50_s", "p90_s", "p99_s"};
    for (size_t i = 0; i < sizeof totals / sizeof totals[0]; i++)
        edit_add(sum, totals[i], json_number(region, totals[i]));
    /* The quantiles of the parts do not give those of the whole. */
    for (size_t i = 0; i < sizeof quantiles / sizeof quantiles[0]; i++)
        edit_number(sum, quantiles[i], NAN);
    edit_number(sum, "min_s", fmin(json_number(sum, "min_s"), json_number(region, "min_s")));
    edit_number(sum, "max_s", fmax(json_number(sum, "max_s"), json_number(region, "max_s")));
    if (!json_at(sum, "least") ||
        json_number(region, "least.total_s") < json_number(sum, "least.total_s"))
        edit_copy(sum, "least", json_at(region, "least"));
    if (!json_at(sum, "most") ||
        json_number(region, "most.total_s") > json_number(sum, "most.total_s"))
        edit_copy(sum, "most", json_at(region, "most"));
    edit_number(sum, "mean_s", json_number(sum, "total_s") / json_number(sum, "processes"));
    edit_number(sum, "imbalance", json_number(sum, "most.total_s") / json_number(sum, "mean_s"));
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(json_string(*(cJSON *const *)left, "name"),
                  json_string(*(cJSON *const *)right, "name"));
}

static int compare_self_times(const void *left, const void *right)
{
    double a = fmax(0, json_number(*(cJSON *const *)left, "self_s"));
    double b = fmax(0, json_number(*(cJSON *const *)right, "self_s"));
    return a != b ? (a < b) - (a > b) : compare_names(left, right);
}

/* Leaves one region of each name at the start, by self time, and returns how many. */
static size_t combine(cJSON **regions, size_t count)
{
    size_t kept = 0;
    qsort((void *)regions, count, sizeof(cJSON *), compare_names);
    for (size_t i = 0; i < count; i++) {
        if (kept &&
            strcmp(json_string(regions[kept - 1], "name"), json_string(regions[i], "name")) == 0)
            add_region(regions[kept - 1], regions[i]);
        else
            regions[kept++] = regions[i];
    }
    qsort((void *)regions, kept, sizeof(cJSON *), compare_self_times);
    return kept;
}

cJSON *merge_regions(const struct part *parts, size_t count)
{
    size_t total = 0;
    for (const struct part *part = parts; part < parts + count; part++)
        total += (size_t)json_count(part->document, "regions.regions");
    cJSON **regions = (cJSON **)calloc(total + 1, sizeof(cJSON *));
    if (!regions)
        return NULL;
    cJSON *merged = cJSON_CreateObject(), *region = NULL;
    total = 0;
    for (const struct part *part = parts; part < parts + count; part++) {
        edit_add(merged, "errors", json_number(part->document, "regions.errors"));
        edit_add(merged, "culled", json_number(part->document, "regions.culled"));
        cJSON_ArrayForEach (region, edit_at(part->document, "regions.regions")) {
            edit_text(edit_at(region, "least"), "host", part->host);
            edit_text(edit_at(region, "most"), "host", part->host);
            regions[total++] = region;
        }
    }
    cJSON *list = edit_set(merged, "regions", cJSON_CreateArray());
    total = combine(regions, total);
    for (size_t i = 0; list && i < total; i++)
        cJSON_AddItemToArray(list, cJSON_Duplicate(regions[i], true));
    free((void *)regions);
    return merged;
}
