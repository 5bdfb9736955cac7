#include "daemon/model/findings/comparison.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "daemon/model/calltree/calltree_merge.h"
#include "daemon/model/calltree/calltree_view.h"
#include "daemon/model/findings/finding.h"
#include "daemon/model/jobs/queries/region_table.h"
#include "daemon/model/jobs/queries/region_tree.h"
#include "daemon/model/jobs/recording/watermark.h"

const char *const total_keys[TOTALS] = {"wall_s",      "cpu_s",       "busy_s",      "system_s",
                                        "rchar_bytes", "wchar_bytes", "peak_rss_kb", "events"};

static char *copy_text(const char *text)
{
    return text ? alloc_text(text) : NULL;
}

static int count_events(struct job *job, double *count)
{
    int status = 0;
    for (size_t i = 0; i < job->process_count; i++) {
        job_give_way(job);
        struct event_figures figures;
        int error = process_figures(job->processes[i], EVENTS_LEAK_FROM, &figures);
        status = error ? error : status;
        *count += error ? 0 : (double)figures.count + (double)figures.dropped;
    }
    return status;
}

int side_make(struct side *side, struct job *job, int64_t now_ms)
{
    struct overview overview;
    double events = 0;
    job_refresh(job, REFRESH_HISTOGRAMS);
    int error = verdicts_overview(job, now_ms, &overview), later = count_events(job, &events);
    if (error || later)
        return error ? error : later;
    const struct job_info *info = &job->info;
    *side = (struct side){
        .info = {info->id, info->uid, copy_text(info->name), copy_text(info->user),
                 copy_text(info->host), copy_text(info->key), info->life},
        .totals = {(double)job_wall_ms(job, now_ms) / 1000,
                   finding_measured(overview.cpu_ns) / NS_PER_S,
                   finding_measured(overview.busy_ns) / NS_PER_S,
                   finding_measured(overview.peak[USAGE_SYSTEM_NS]) / NS_PER_S,
                   finding_measured(overview.peak[USAGE_RCHAR_BYTES]),
                   finding_measured(overview.peak[USAGE_WCHAR_BYTES]),
                   finding_measured(overview.peak[USAGE_RSS_KB]), events},
        .is_diagnosed = diagnostics_get(&job->diagnostics, NOTICE_DIAGNOSE),
        .paths = region_tree_build(job, NULL),
    };
    for (enum loss kind = 0; kind < LOSS_KINDS; kind++)
        side->has_losses |= job->losses.count[kind] > 0;
    struct region_list table = region_table_build(job, NULL);
    for (const struct region_figures *row = table.rows; row && row < table.rows + table.count;
         row++)
        region_tree_add_node(&side->regions, CALLTREE_ROOT, row->region.name,
                             row->region.totals.count, region_self_ns(&row->region.totals));
    region_list_free(&table);
    calltree_merge(&side->profile, &job->calltree, job_pace(job));
    return 0;
}

void side_free(struct side *side)
{
    job_info_free(&side->info);
    calltree_free(&side->regions);
    calltree_free(&side->paths);
    calltree_free(&side->profile);
}

/* Each side becomes a process of the one tree, with a weight for each of its nodes. */
static void add_side(struct contrast *contrast, const struct calltree *from, unsigned side)
{
    struct calltree_view view;
    struct calltree sums = *from;
    calltree_view_build(&view, from, (struct calltree_selection){.kind = contrast->kind});
    sums.weights = NULL;
    sums.weight_count = 0;
    for (uint32_t node = 0; node < from->places.count; node++)
        calltree_add_weight(
            &sums,
            (struct calltree_weight){.node = node, .process = side + 1, .amount = view.self[node]});
    contrast->tree.compacted_count = SIZE_MAX / 2; /* compacting might fold the two */
    calltree_merge(&contrast->tree, &sums, contrast->pace);
    contrast->total[side] = (double)view.total * contrast->unit[side];
    free(sums.weights);
    calltree_view_free(&view);
}

void contrast_open(struct contrast *contrast, const struct calltree *base,
                   const struct calltree *value)
{
    add_side(contrast, base, BASE);
    add_side(contrast, value, VALUE);
}

static int by_change(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    int order = COMPARE(fabs(b->self[VALUE] - b->self[BASE]), fabs(a->self[VALUE] - a->self[BASE]));
    return order ? order : strcmp(a->name, b->name);
}

/* On a tie a caller comes before its callees, so any prefix of this order is a tree. */
static int by_total(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    int order = COMPARE(b->total[BASE] + b->total[VALUE], a->total[BASE] + a->total[VALUE]);
    return order ? order : COMPARE(a->number, b->number);
}

void contrast_list(struct contrast *contrast, bool by_path)
{
    free(contrast->list);
    struct change *list = contrast->list = alloc_zeroed(contrast->tree.places.count, sizeof *list);
    size_t count = 0;
    for (unsigned side = 0; side < SIDES; side++) {
        struct calltree_view view;
        struct calltree_groups groups;
        double unit = contrast->unit[side], variance = contrast->quantum * unit * unit;
        pace_give_way(contrast->pace);
        calltree_view_build(&view, &contrast->tree,
                            (struct calltree_selection){.process = side + 1});
        calltree_groups_build(&groups, &view, by_path ? GROUP_PATHS : GROUP_FUNCTIONS, NULL);
        for (count = 0; count < groups.count; count++) {
            const struct calltree_group *group = &groups.list[count];
            struct change *change = &list[count];
            change->name = group->function;
            change->number = group->number;
            change->owner = group->owner;
            change->self[side] = (double)group->self * unit;
            change->total[side] = (double)group->total * unit;
            change->error = hypot(change->error, sqrt((double)group->self * variance));
            change->total_error = hypot(change->total_error, sqrt((double)group->total * variance));
        }
        calltree_groups_free(&groups);
        calltree_view_free(&view);
    }
    contrast->count = 0;
    for (size_t i = 0; i < count; i++) {
        const double *amounts = by_path ? list[i].total : list[i].self;
        if (amounts[BASE] + amounts[VALUE] > 0)
            list[contrast->count++] = list[i];
    }
    pace_give_way(contrast->pace);
    qsort(list, contrast->count, sizeof *list, by_path ? by_total : by_change);
}

/* Three standard errors, or in a long list as many as none passes by chance, 19 times in 20. */
bool contrast_is_noise(const struct contrast *contrast, double change, double error)
{
    return change * change <= fmax(9, 2 * log(5 * (double)contrast->count)) * error * error;
}

void contrast_free(struct contrast *contrast)
{
    calltree_free(&contrast->tree);
    free(contrast->list);
}
