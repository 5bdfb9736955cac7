#include "daemon/model/jobs/parts/overview.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "daemon/model/metrics/usage.h"

const struct quantile quantiles[QUANTILES] = {{"p50_s", 0.5}, {"p90_s", 0.9}, {"p99_s", 0.99}};

void spread_add(struct spread *spread, struct spread more)
{
    if (more.count == 0)
        return;
    if (spread->count == 0 || spread->least.is_sum ||
        (!more.least.is_sum && more.least.total_ns < spread->least.total_ns))
        spread->least = more.least;
    if (spread->count == 0 || spread->most.is_sum ||
        (!more.most.is_sum && more.most.total_ns > spread->most.total_ns))
        spread->most = more.most;
    spread->may_spin |= more.may_spin;
    spread->count += more.count;
    spread->total_ns += more.total_ns;
}

double spread_mean_ns(const struct spread *spread)
{
    return (double)spread->total_ns / (double)spread->count;
}

struct region_figures *region_list_row(struct region_list *list, const char *name)
{
    size_t place = intern_add(&list->places, name, strlen(name));
    list->rows = alloc_extend(list->rows, &list->count, place + 1, sizeof *list->rows);
    if (!list->rows[place].region.name)
        list->rows[place].region.name = alloc_text(name);
    return &list->rows[place];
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
        spread_add(&row->users, from->users);
    }
}

static int compare_rows(const void *left, const void *right)
{
    const struct region *a = &((const struct region_figures *)left)->region;
    const struct region *b = &((const struct region_figures *)right)->region;
    int order = COMPARE(region_self_ns(&b->totals), region_self_ns(&a->totals));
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

#define OVERVIEW(...) FIELD(struct overview, __VA_ARGS__)
#define SPREAD(member) FIELD(struct spread, member)

static const struct field fields[] = {OVERVIEW(seen_ms),
                                      OVERVIEW(observed_ms),
                                      OVERVIEW(source, .most = SOURCE_AUTO),
                                      OVERVIEW(cpu_ns),
                                      OVERVIEW(busy_ns),
                                      OVERVIEW(limit_in_s),
                                      OVERVIEW(regions.errors),
                                      {0}};
static const struct field row_fields[] = {FIELD(struct region_figures, has_stated_quantiles),
                                          FIELD_EACH(struct region_figures, stated_ns),
                                          {0}};
static const struct field spread_fields[] = {
    SPREAD(count),          SPREAD(total_ns),     SPREAD(least.total_ns), SPREAD(least.who.pid),
    SPREAD(least.who.rank), SPREAD(least.is_sum), SPREAD(most.total_ns),  SPREAD(most.who.pid),
    SPREAD(most.who.rank),  SPREAD(most.is_sum),  SPREAD(may_spin),       {0}};

static void save(void *part, struct saving *saving)
{
    struct overview *overview = *(struct overview **)part;
    if (!overview)
        return;
    fields_save(overview, fields, saving->out);
    fields_save(&overview->balance, spread_fields, saving->out);
    usage_values_part.save(overview->peak, saving);
    for (size_t i = 0; i < overview->regions.count; i++) {
        region_save(&overview->regions.rows[i].region, SAVE_WHOLE, saving->out);
        fields_save(&overview->regions.rows[i], row_fields, saving->out);
        fields_save(&overview->regions.rows[i].users, spread_fields, saving->out);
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
    fields_load(&overview->balance, spread_fields, in);
    usage_values_part.load(overview->peak, loading);
    for (struct region_list *list = &overview->regions; reader_more(in);) {
        list->rows = alloc_extend(list->rows, &list->count, list->count + 1, sizeof *list->rows);
        struct region_figures *row = &list->rows[list->count - 1];
        region_restore(&row->region, in);
        fields_load(row, row_fields, in);
        fields_load(&row->users, spread_fields, in);
        if (!row->region.name)
            reader_fail(in);
    }
}

/* Both exist. */
static void merge(void *part, void *other)
{
    struct overview *overview = *(struct overview **)part, *more = *(struct overview **)other;
    overview->observed_ms = wrapping_add(overview->observed_ms, more->observed_ms);
    overview->cpu_ns = measured_add(overview->cpu_ns, more->cpu_ns);
    overview->busy_ns = measured_add(overview->busy_ns, more->busy_ns);
    for (unsigned field = 0; field < USAGE_FIELDS; field++)
        overview->peak[field] = measured_add(overview->peak[field], more->peak[field]);
    spread_add(&overview->balance, more->balance);
    region_list_merge(&overview->regions, &more->regions);
}

const struct part overview_part = {
    .version = 1, .save = save, .load = load, .merge = merge, .free = release};
