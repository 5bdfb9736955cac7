#include "daemon/model/jobs/overview.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "daemon/model/metrics/usage.h"

const struct quantile quantiles[QUANTILES] = {{"p50_s", 0.5}, {"p90_s", 0.9}, {"p99_s", 0.99}};

struct region_figures *region_list_row(struct region_list *list, const char *name)
{
    size_t place = intern_add(&list->places, name, strlen(name));
    list->rows = alloc_extend(list->rows, &list->count, place + 1, sizeof *list->rows);
    if (!list->rows[place].region.name)
        list->rows[place].region.name = alloc_text(name);
    return &list->rows[place];
}

/* The sum of folded processes, which has no pid, counts towards the mean, but is the least or the
 * most only for want of another. */
void region_figures_count(struct region_figures *row, size_t processes, struct extreme least,
                          struct extreme most)
{
    if (!row->least.who.pid || (least.who.pid && least.total_ns < row->least.total_ns))
        row->least = least;
    if (!row->most.who.pid || (most.who.pid && most.total_ns > row->most.total_ns))
        row->most = most;
    row->processes += processes;
}

void region_list_merge(struct region_list *list, const struct region_list *more)
{
    list->errors += more->errors;
    for (size_t i = 0; i < more->count; i++) {
        const struct region_figures *from = &more->rows[i];
        size_t held = list->count;
        struct region_figures *row = region_list_row(list, from->region.name);
        region_merge(&row->region, &from->region);
        /* The quantiles of the parts do not give those of the whole. */
        row->has_stated_quantiles |= from->has_stated_quantiles;
        for (size_t q = 0; q < QUANTILES; q++)
            row->stated_ns[q] = list->count > held ? from->stated_ns[q] : NAN;
        if (from->processes > 0)
            region_figures_count(row, from->processes, from->least, from->most);
        row->mean_ns = list->count > held
                           ? from->mean_ns
                           : (double)row->region.totals.total_ns / (double)row->processes;
    }
}

static int compare_rows(const void *left, const void *right)
{
    const struct region *a = &((const struct region_figures *)left)->region;
    const struct region *b = &((const struct region_figures *)right)->region;
    int order = COMPARE(b->totals.self_ns, a->totals.self_ns);
    return order ? order : strcmp(a->name, b->name);
}

void region_list_sort(struct region_list *list)
{
    intern_free(&list->places);
    if (list->count > 0)
        qsort(list->rows, list->count, sizeof *list->rows, compare_rows);
}

void region_list_free(struct region_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        region_free(&list->rows[i].region);
    free(list->rows);
    intern_free(&list->places);
}

struct overview *overview_create(void)
{
    struct overview *overview = alloc_zeroed(1, sizeof *overview);
    overview->cpu_ns = overview->busy_ns = UNMEASURED;
    overview->limit_in_s = NAN;
    usage_clear(overview->peak);
    return overview;
}

#define OVERVIEW(member) FIELD(struct overview, member)
#define ROW(member) FIELD(struct region_figures, member)

static const struct field fields[] = {OVERVIEW(seen_ms),
                                      OVERVIEW(source),
                                      OVERVIEW(cpu_ns),
                                      OVERVIEW(busy_ns),
                                      OVERVIEW(limit_in_s),
                                      OVERVIEW(balance.ranks),
                                      OVERVIEW(balance.least_ns),
                                      OVERVIEW(balance.most_ns),
                                      OVERVIEW(balance.mean_ns),
                                      OVERVIEW(balance.slowest.pid),
                                      OVERVIEW(balance.slowest.rank),
                                      OVERVIEW(regions.errors),
                                      {0}};

static const struct field row_fields[] = {ROW(has_stated_quantiles),
                                          ROW(stated_ns[0]),
                                          ROW(stated_ns[1]),
                                          ROW(stated_ns[2]),
                                          ROW(processes),
                                          ROW(mean_ns),
                                          ROW(least.total_ns),
                                          ROW(least.who.pid),
                                          ROW(least.who.rank),
                                          ROW(most.total_ns),
                                          ROW(most.who.pid),
                                          ROW(most.who.rank),
                                          {0}};

static void save(void *part, struct saving *saving)
{
    struct overview *overview = *(struct overview **)part;
    if (!overview)
        return;
    fields_save(overview, fields, saving->out);
    usage_values_part.save(overview->peak, saving);
    for (size_t i = 0; i < overview->regions.count; i++) {
        region_save(&overview->regions.rows[i].region, SAVE_WHOLE, saving->out);
        fields_save(&overview->regions.rows[i], row_fields, saving->out);
    }
}

static void release(void *part)
{
    struct overview *overview = *(struct overview **)part;
    if (overview)
        region_list_free(&overview->regions);
    free(overview);
}

static void load(void *part, struct loading *loading)
{
    struct reader *in = loading->in;
    release(part);
    struct overview *overview = *(struct overview **)part = overview_create();
    fields_load(overview, fields, in);
    if (overview->source >= SOURCE_COUNT)
        reader_fail(in);
    usage_values_part.load(overview->peak, loading);
    for (struct region_list *list = &overview->regions; reader_more(in);) {
        list->rows = alloc_extend(list->rows, &list->count, list->count + 1, sizeof *list->rows);
        struct region_figures *row = &list->rows[list->count - 1];
        region_restore(&row->region, in);
        fields_load(row, row_fields, in);
        if (!row->region.name)
            reader_fail(in);
    }
}

static void merge_balance(struct balance *balance, const struct balance *more)
{
    if (more->ranks == 0)
        return;
    if (balance->ranks == 0 || more->least_ns < balance->least_ns)
        balance->least_ns = more->least_ns;
    if (balance->ranks == 0 || more->most_ns > balance->most_ns) {
        balance->most_ns = more->most_ns;
        balance->slowest = more->slowest;
    }
    double total_ns =
        balance->mean_ns * (double)balance->ranks + more->mean_ns * (double)more->ranks;
    balance->ranks += more->ranks;
    balance->mean_ns =
        balance->ranks > more->ranks ? total_ns / (double)balance->ranks : more->mean_ns;
}

/* Both exist. */
static void merge(void *part, void *other)
{
    struct overview *overview = *(struct overview **)part, *more = *(struct overview **)other;
    overview->cpu_ns = measured_add(overview->cpu_ns, more->cpu_ns);
    overview->busy_ns = measured_add(overview->busy_ns, more->busy_ns);
    for (unsigned field = 0; field < USAGE_FIELDS; field++)
        overview->peak[field] = measured_add(overview->peak[field], more->peak[field]);
    merge_balance(&overview->balance, &more->balance);
    region_list_merge(&overview->regions, &more->regions);
}

const struct part overview_part = {
    .version = 1, .save = save, .load = load, .merge = merge, .free = release};
