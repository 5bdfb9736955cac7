#include "daemon/model/findings/scrape.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "daemon/model/findings/forecast.h"
#include "daemon/model/jobs/region_table.h"
#include "daemon/model/jobs/watermark.h"

_Static_assert((int)SCRAPE_COUNTERS == (int)JOB_SCRAPED_COUNTERS, "a job remembers each counter");

/* A job that may get a place on a page. Only those that do are measured. */
struct candidate {
    struct scrape_values *values;
    struct job *job; /* NULL: the values are kept ones */
    size_t turn;     /* how many jobs of its user come first */
};

struct candidates {
    struct candidate *list;
    size_t count;
};

static double measured(int64_t value, double unit)
{
    return value < 0 ? NAN : (double)value * unit;
}

static void measure_events(struct job *job, double *figure)
{
    struct leak leak;
    job_leak(job, &leak); /* a scrape does not wait for the disk; the next one has the rest */
    figure[SCRAPE_LEAK_BYTES] = leak.kb_per_event * 1024;
    figure[SCRAPE_LEAK_ERROR_BYTES] = leak.standard_error * 1024;
    figure[SCRAPE_TO_LIMIT_S] = job_seconds_to_limit(job, &leak);
    int64_t last_ms = 0;
    for (size_t i = 0; i < job->process_count; i++) {
        const struct process *process = job->processes[i];
        figure[SCRAPE_EVENTS] += (double)events_count(&process->events);
        figure[SCRAPE_EVENTS_DROPPED] += (double)process->events.dropped;
        last_ms = max_i64(last_ms, process->last_event_ms);
    }
    figure[SCRAPE_LAST_EVENT_S] = last_ms ? (double)last_ms / 1000 : NAN;
}

static void measure_regions(const struct job *job, struct scrape_values *values)
{
    struct region_table table;
    region_table_build(&table, job, NULL);
    for (size_t i = 0; i < table.count && i < SCRAPE_REGIONS; i++) {
        const struct region *region = &table.rows[i].region;
        values->regions[i].name = alloc_text(region->name);
        values->regions[i].self_s = (double)region->totals.self_ns / NS_PER_S;
        values->regions[i].calls = (double)region->totals.count;
    }
    region_table_free(&table);
}

/* A total's peak never falls, as its sum does for a moment when an observer takes over a process.
 */
static void measure_metrics(const struct usage *usage, double *figure)
{
    static const double units[] = {
        [UNIT_COUNT] = 1, [UNIT_BYTES] = 1, [UNIT_KB] = 1024, [UNIT_NS] = 1e-9};
    for (unsigned field = 0; field < USAGE_FIELDS; field++)
        figure[field] = measured((metric_is_total(field) ? usage->peak : usage->now)[field],
                                 units[usage_metrics[field].unit]);
}

/* A scraper takes any fall for a restart from zero, and so counts the whole sum again. Busy time
 * does fall: when an open region's estimate is amended, and when regions take over from cpu. */
static void hold_counters(struct job *job, double *figure)
{
    for (size_t i = 0; i < SCRAPE_COUNTERS; i++) {
        if (figure[i] > job->scraped[i])
            job->scraped[i] = figure[i];
        if (!isnan(figure[i]))
            figure[i] = job->scraped[i];
    }
}

static int64_t end_of(const struct job *job)
{
    return job->info.life.state == STATE_RUNNING ? INT64_MAX : job->info.life.end_ms;
}

static struct scrape_values *values_create(const struct job *job)
{
    const struct job_info *info = &job->info;
    char id[sizeof "18446744073709551615"];
    snprintf(id, sizeof id, "%" PRIu64, info->id);
    struct scrape_values *values = alloc_zeroed(1, sizeof *values);
    *values = (struct scrape_values){.id = info->id,
                                     .uid = info->uid,
                                     .state = info->life.state,
                                     .end_ms = end_of(job),
                                     .name = alloc_text(info->name),
                                     .key = alloc_text(info->key ? info->key : id),
                                     .user = alloc_text(info->user)};
    return values;
}

static void values_measure(struct scrape_values *values, struct job *job)
{
    double *figure = values->figure;
    job_refresh(job, REFRESH_TOTALS);
    measure_events(job, figure);
    measure_regions(job, values);
    measure_metrics(&job->usage, figure + SCRAPE_METRICS);

    struct balance balance = job_balance(job);
    int64_t cpu_ns = job_cpu_ns(job);
    enum frame_source source = job_source(job);
    /* Signed, so that a sum which an amendment took below zero is not held as a huge one. */
    figure[SCRAPE_BUSY_S] =
        job->busy[source] ? (double)(int64_t)job->busy_ns[source] / NS_PER_S : NAN;
    figure[SCRAPE_CPU_S] = cpu_ns < 0 ? NAN : (double)cpu_ns / NS_PER_S;
    figure[SCRAPE_START_S] = (double)job->info.life.start_ms / 1000;
    figure[SCRAPE_PROCESSES] = (double)job->running;
    figure[SCRAPE_PEAK_RESIDENT_BYTES] = measured(job->usage.peak[USAGE_RSS_KB], 1024);
    figure[SCRAPE_LIMIT_BYTES] = measured(job->cgroup.limit_kb, 1024);
    figure[SCRAPE_OOM_KILLS] = measured(job->cgroup.oom_kills, 1);
    figure[SCRAPE_RANKS] = balance.ranks ? (double)balance.ranks : NAN;
    figure[SCRAPE_SLOWEST_BUSY_S] = balance.ranks ? (double)balance.most_ns / NS_PER_S : NAN;
    figure[SCRAPE_EXIT_CODE] = measured(job->info.life.exit_code, 1);
    hold_counters(job, figure);
}

static void values_destroy(struct scrape_values *values)
{
    for (size_t i = 0; i < SCRAPE_REGIONS; i++)
        free(values->regions[i].name);
    free(values->name);
    free(values->key);
    free(values->user);
    free(values);
}

static bool is_recent(int64_t end_ms, int64_t now_ms)
{
    return end_ms >= now_ms - SCRAPE_KEEP_MS;
}

/* Most figures are NaN or round. Their last bytes are zero, so reversed they are short numbers. */
static void put_figure(struct bytes *out, double figure)
{
    uint64_t bits = 0;
    memcpy(&bits, &figure, sizeof bits);
    bytes_put(out, isnan(figure) ? 0 : __builtin_bswap64(bits) + 1);
}

static double read_figure(struct reader *in)
{
    uint64_t code = reader_get(in);
    uint64_t bits = __builtin_bswap64(code - 1);
    double figure = 0;
    memcpy(&figure, &bits, sizeof figure);
    return code == 0 ? NAN : figure;
}

/* Kept as a struct with its texts, a job's values would take four times the room, in blocks that
 * each hold a page among those of jobs that have been freed. */
static void put_values(struct bytes *out, const struct scrape_values *values)
{
    bytes_put_signed(out, values->end_ms);
    bytes_put(out, values->state);
    bytes_put(out, values->id);
    bytes_put(out, values->uid);
    bytes_put_text(out, values->name);
    bytes_put_text(out, values->key);
    bytes_put_text(out, values->user);
    for (size_t i = 0; i < SCRAPE_FIGURES; i++)
        put_figure(out, values->figure[i]);
    for (size_t i = 0; i < SCRAPE_REGIONS && values->regions[i].name; i++) {
        bytes_put_text(out, values->regions[i].name);
        put_figure(out, values->regions[i].self_s);
        put_figure(out, values->regions[i].calls);
    }
}

static struct scrape_values *read_values(struct reader in)
{
    struct scrape_values *values = alloc_zeroed(1, sizeof *values);
    values->end_ms = reader_signed(&in);
    values->state = (enum state)reader_get(&in);
    values->id = reader_get(&in);
    values->uid = (uint32_t)reader_get(&in);
    reader_text(&in, &values->name);
    reader_text(&in, &values->key);
    reader_text(&in, &values->user);
    for (size_t i = 0; i < SCRAPE_FIGURES; i++)
        values->figure[i] = read_figure(&in);
    for (size_t i = 0; i < SCRAPE_REGIONS && reader_more(&in); i++) {
        reader_text(&in, &values->regions[i].name);
        values->regions[i].self_s = read_figure(&in);
        values->regions[i].calls = read_figure(&in);
    }
    return values;
}

/* A blob for each. */
static struct reader kept_values(const struct model *model)
{
    struct reader kept = reader_of(model->kept_values.data, model->kept_values.size);
    kept.at += model->kept_values_start;
    return kept;
}

static void drop_spent_bytes(struct model *model)
{
    struct reader kept = kept_values(model);
    size_t size = (size_t)(kept.end - kept.at);
    struct bytes rest = {alloc_copy(kept.at, size), size, size};
    bytes_free(&model->kept_values);
    model->kept_values = rest;
    model->kept_values_start = 0;
}

/* Drops the first while they are too old or too many. Old ones may remain behind. */
static void expire(struct model *model, int64_t now_ms)
{
    for (struct reader kept = kept_values(model); reader_more(&kept); model->kept_value_count--) {
        struct reader oldest = reader_blob(&kept);
        bool is_early = is_recent(reader_signed(&oldest), now_ms);
        if (is_early && model->kept_value_count <= SCRAPE_MAX_JOBS)
            break;
        model->counters.tallies_dropped += is_early;
        model->kept_values_start = (size_t)(kept.at - model->kept_values.data);
    }
    if (model->kept_values_start > model->kept_values.size / 2)
        drop_spent_bytes(model);
}

void scrape_keep(struct job *job, int64_t now_ms)
{
    struct model *model = job->model;
    if (!is_recent(end_of(job), now_ms))
        return;
    struct scrape_values *values = values_create(job);
    struct bytes encoded = {0};
    values_measure(values, job);
    put_values(&encoded, values);
    bytes_put_blob(&model->kept_values, encoded.data, encoded.size);
    bytes_free(&encoded);
    values_destroy(values);
    model->kept_value_count++;
    expire(model, now_ms);
}

void scrape_shrink(struct model *model, int64_t now_ms)
{
    expire(model, now_ms);
    if (model->kept_values.capacity > model->kept_values.size - model->kept_values_start)
        drop_spent_bytes(model);
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Running jobs, oldest first, so that a newcomer displaces none. Then the latest to end. */
static int compare_claims(const struct candidate *a, const struct candidate *b)
{
    int order = COMPARE(b->values->end_ms, a->values->end_ms);
    order = order ? order : COMPARE(a->values->id, b->values->id);
    /* A job that was read back from disk has forgotten what scrapers were told. */
    return order ? order : COMPARE(a->job != NULL, b->job != NULL);
}

static int compare_labels(const struct scrape_values *a, const struct scrape_values *b)
{
    int order = strcmp(a->user, b->user);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : strcmp(a->key, b->key);
}

static int by_labels(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    int order = compare_labels(a->values, b->values);
    return order ? order : compare_claims(a, b);
}

static int by_user(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    int order = COMPARE(a->values->uid, b->values->uid);
    return order ? order : compare_claims(a, b);
}

static int by_turn(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    return a->turn != b->turn ? COMPARE(a->turn, b->turn) : compare_claims(a, b);
}

static void offer(struct candidates *all, struct candidate candidate, const uint32_t *uid,
                  int64_t now_ms)
{
    if ((uid && candidate.values->uid != *uid) || !is_recent(candidate.values->end_ms, now_ms)) {
        values_destroy(candidate.values);
        return;
    }
    all->list = alloc_grow(all->list, all->count, sizeof *all->list);
    all->list[all->count++] = candidate;
}

static void drop_repeats(struct candidates *all)
{
    size_t kept = 1;
    qsort(all->list, all->count, sizeof *all->list, by_labels);
    for (size_t i = 1; i < all->count; i++) {
        if (compare_labels(all->list[i].values, all->list[kept - 1].values) == 0)
            values_destroy(all->list[i].values);
        else
            all->list[kept++] = all->list[i];
    }
    all->count = kept;
}

/* Users take turns, so that it is those with most jobs who go without. */
static void order_fairly(struct candidates *all)
{
    qsort(all->list, all->count, sizeof *all->list, by_user);
    for (size_t i = 1; i < all->count; i++)
        if (all->list[i].values->uid == all->list[i - 1].values->uid)
            all->list[i].turn = all->list[i - 1].turn + 1;
    qsort(all->list, all->count, sizeof *all->list, by_turn);
}

void scrape_page_build(struct scrape_page *page, struct model *model, const uint32_t *uid,
                       int64_t now_ms)
{
    struct candidates all = {0};
    *page = (struct scrape_page){0};
    expire(model, now_ms);
    for (struct job *job = model->running; job; job = job->next)
        offer(&all, (struct candidate){.values = values_create(job), .job = job}, uid, now_ms);
    for (struct job *job = model->ended; job; job = job->next)
        offer(&all, (struct candidate){.values = values_create(job), .job = job}, uid, now_ms);
    for (struct reader kept = kept_values(model); reader_more(&kept);)
        offer(&all, (struct candidate){.values = read_values(reader_blob(&kept))}, uid, now_ms);
    if (all.count == 0)
        return;
    drop_repeats(&all);
    if (all.count > SCRAPE_MAX_JOBS)
        order_fairly(&all);
    page->jobs = alloc_zeroed(all.count, sizeof(struct scrape_values *));
    for (size_t i = 0; i < all.count; i++) {
        if (i >= SCRAPE_MAX_JOBS) {
            values_destroy(all.list[i].values);
            page->omitted++;
            continue;
        }
        if (all.list[i].job)
            values_measure(all.list[i].values, all.list[i].job);
        page->jobs[page->count++] = all.list[i].values;
    }
    free(all.list);
}

void scrape_page_free(struct scrape_page *page)
{
    for (size_t i = 0; i < page->count; i++)
        values_destroy(page->jobs[i]);
    free(page->jobs);
}
