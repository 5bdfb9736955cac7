#include "daemon/model/findings/scrape.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "daemon/model/findings/findings.h"
#include "daemon/model/jobs/queries/region_table.h"
#include "daemon/model/jobs/recording/watermark.h"

_Static_assert((int)SCRAPE_COUNTERS == (int)JOB_SCRAPED_COUNTERS, "a job remembers each counter");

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
        job_give_way(job);
        const struct process *process = job->processes[i];
        figure[SCRAPE_EVENTS] += (double)events_count(&process->events);
        figure[SCRAPE_EVENTS_DROPPED] += (double)process->events.dropped;
        last_ms = max_i64(last_ms, process->last_event_ms);
    }
    figure[SCRAPE_LAST_EVENT_S] = last_ms ? (double)last_ms / 1000 : NAN;
}

static void measure_regions(const struct job *job, struct scrape_values *values)
{
    struct region_list table = region_table_build(job, NULL);
    for (size_t i = 0; i < table.count && i < SCRAPE_REGIONS; i++) {
        const struct region *region = &table.rows[i].region;
        values->regions[i].name = alloc_text(region->name);
        double *figure = values->regions[i].figure;
        figure[SCRAPE_REGION_SELF_S] = (double)region->totals.self_ns / NS_PER_S;
        figure[SCRAPE_REGION_OPEN_SELF_S] = measured(region->totals.open_self_ns, 1) / NS_PER_S;
        figure[SCRAPE_REGION_CALLS] = (double)region->totals.count;
    }
    values->figure[SCRAPE_MPI_S] = region_time_of_list(&table).mpi_ns / NS_PER_S;
    region_list_free(&table);
}

/* A total's peak never falls, as its sum does for a moment when an observer takes over a process.
 */
static void measure_metrics(const struct usage *usage, double *figure)
{
    static const double units[] = {[UNIT_COUNT] = 1, [UNIT_BYTES] = 1,   [UNIT_KB] = 1024,
                                   [UNIT_NS] = 1e-9, [UNIT_PERCENT] = 1, [UNIT_W] = 1};
    for (unsigned field = 0; field < USAGE_FIELDS; field++)
        figure[field] = measured((metric_is_total(field) ? usage->peak : usage->now)[field],
                                 units[usage_metrics[field].unit]);
}

/* A scraper takes any fall for a restart from zero, and so counts the whole sum again. Busy time
 * does fall: when an open region's estimate is amended, and when a brief start on cpu is dropped.
 */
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

static struct scrape_values values_of(struct job *job)
{
    const struct job_info *info = &job->info;
    char id[sizeof "18446744073709551615"];
    snprintf(id, sizeof id, "%" PRIu64, info->id);
    return (struct scrape_values){.id = info->id,
                                  .uid = info->uid,
                                  .state = info->life.state,
                                  .end_ms = end_of(job),
                                  .name = alloc_text(info->name),
                                  .key = alloc_text(info->key ? info->key : id),
                                  .user = alloc_text(info->user),
                                  .shares_key = job->alone && info->key,
                                  .job = job};
}

static uint32_t measure_findings(struct job *job, int64_t now_ms)
{
    struct verdicts verdicts;
    struct finding findings[FINDING_KINDS];
    uint32_t kinds = 0;
    verdicts_make(&verdicts, job, EVENTS_LEAK_FROM, now_ms);
    for (size_t i = findings_list(&verdicts, findings); i-- > 0;)
        kinds |= 1U << findings[i].kind;
    verdicts_free(&verdicts);
    return kinds;
}

static void values_measure(struct scrape_values *values, struct job *job, int64_t now_ms)
{
    double *figure = values->figure;
    job_refresh(job, REFRESH_TOTALS);
    measure_events(job, figure);
    measure_regions(job, values);
    values->findings = measure_findings(job, now_ms);
    measure_metrics(&job->usage, figure + SCRAPE_METRICS);

    struct spread balance = job_balance(job);
    double rank_unit_s = balance.count && !balance.may_spin ? 1.0 / NS_PER_S : NAN;
    figure[SCRAPE_BUSY_S] = measured(job_busy_ns(job), 1) / NS_PER_S;
    figure[SCRAPE_CPU_S] = measured(job_cpu_ns(job), 1) / NS_PER_S;
    figure[SCRAPE_START_S] = (double)job->info.life.start_ms / 1000;
    figure[SCRAPE_PROCESSES] = (double)job->running;
    figure[SCRAPE_PEAK_RESIDENT_BYTES] = measured(job->usage.peak[USAGE_RSS_KB], 1024);
    figure[SCRAPE_LIMIT_BYTES] = measured(job->cgroup.limit_kb, 1024);
    figure[SCRAPE_OOM_KILLS] = measured(job->cgroup.oom_kills, 1);
    figure[SCRAPE_RANKS] = balance.count ? (double)balance.count : NAN;
    figure[SCRAPE_RANKS_BUSY_S] = (double)balance.total_ns * rank_unit_s;
    figure[SCRAPE_SLOWEST_BUSY_S] = (double)balance.most.total_ns * rank_unit_s;
    figure[SCRAPE_EXIT_CODE] = measured(job->info.life.exit_code, 1);
    hold_counters(job, figure);
}

static void values_free(struct scrape_values *values)
{
    for (size_t i = 0; i < SCRAPE_REGIONS; i++)
        free(values->regions[i].name);
    free(values->name);
    free(values->key);
    free(values->user);
}

static bool is_recent(int64_t end_ms, int64_t now_ms)
{
    /* An end lies in the future once the clock has been set back. */
    return end_ms == INT64_MAX || llabs(end_ms - now_ms) <= SCRAPE_KEEP_MS;
}

#define VALUE(member) FIELD(struct scrape_values, member)
#define EACH(...) FIELD_EACH(struct scrape_values, __VA_ARGS__)

/* Kept as a struct with its texts, a job's values would take four times the room, in blocks that
 * each hold a page among those of jobs that have been freed. The end comes first, for `expire`. */
static const struct field kept_fields[] = {VALUE(end_ms),
                                           VALUE(state),
                                           VALUE(id),
                                           VALUE(uid),
                                           VALUE(name),
                                           VALUE(key),
                                           VALUE(user),
                                           VALUE(shares_key),
                                           VALUE(findings),
                                           EACH(figure),
                                           EACH(regions, .name),
                                           EACH(regions, .figure[SCRAPE_REGION_SELF_S]),
                                           EACH(regions, .figure[SCRAPE_REGION_OPEN_SELF_S]),
                                           EACH(regions, .figure[SCRAPE_REGION_CALLS]),
                                           {0}};

/* Drops the first while they are too old or too many. Old ones may remain behind. */
static void expire(struct model *model, int64_t now_ms)
{
    struct bytes *kept = &model->kept_values;
    struct reader rest = reader_of(kept->data, kept->size);
    for (struct reader next = rest; reader_more(&next); rest = next) {
        struct reader oldest = reader_blob(&next);
        bool is_early = is_recent(reader_signed(&oldest), now_ms);
        if (is_early && model->kept_value_count <= SCRAPE_MAX_JOBS)
            break;
        model->counters.tallies_dropped += is_early;
        model->kept_value_count--;
    }
    kept->size = (size_t)(rest.end - rest.at);
    if (kept->size > 0 && rest.at != kept->data)
        memmove(kept->data, rest.at, kept->size);
}

void scrape_keep(struct job *job, int64_t now_ms)
{
    if (!is_recent(end_of(job), now_ms))
        return;
    struct scrape_values values = values_of(job);
    values_measure(&values, job, now_ms);
    size_t start = bytes_begin_blob(&job->model->kept_values);
    fields_save(&values, kept_fields, &job->model->kept_values);
    bytes_end_blob(&job->model->kept_values, start);
    values_free(&values);
    job->model->kept_value_count++;
    expire(job->model, now_ms);
}

void scrape_shrink(struct model *model, int64_t now_ms)
{
    expire(model, now_ms);
    if (model->kept_values.capacity > model->kept_values.size)
        bytes_trim(&model->kept_values);
}

/* Running jobs, oldest first, so that a newcomer displaces none. Then the latest to end. */
static int compare_claims(const struct scrape_values *a, const struct scrape_values *b)
{
    int order = COMPARE(b->end_ms, a->end_ms);
    order = order ? order : COMPARE(a->id, b->id);
    /* A job that was read back from disk has forgotten what scrapers were told. */
    return order ? order : COMPARE(a->job != NULL, b->job != NULL);
}

static int compare_labels(const struct scrape_values *a, const struct scrape_values *b)
{
    int order = strcmp(a->user, b->user);
    order = order ? order : strcmp(a->name, b->name);
    order = order ? order : strcmp(a->key, b->key);
    return order ? order : COMPARE(a->shares_key ? a->id : 0, b->shares_key ? b->id : 0);
}

static int by_labels(const void *left, const void *right)
{
    int order = compare_labels(left, right);
    return order ? order : compare_claims(left, right);
}

static int by_user(const void *left, const void *right)
{
    const struct scrape_values *a = left, *b = right;
    return a->uid != b->uid ? COMPARE(a->uid, b->uid) : compare_claims(a, b);
}

static int by_turn(const void *left, const void *right)
{
    const struct scrape_values *a = left, *b = right;
    return a->turn != b->turn ? COMPARE(a->turn, b->turn) : compare_claims(a, b);
}

/* Users take turns, so that it is those with most jobs who go without. */
void scrape_page_cut(struct scrape_page *page, size_t most)
{
    struct scrape_values *jobs = page->jobs;
    if (page->count <= most)
        return;
    qsort(jobs, page->count, sizeof *jobs, by_user);
    for (size_t i = 1; i < page->count; i++)
        jobs[i].turn = jobs[i].uid == jobs[i - 1].uid ? jobs[i - 1].turn + 1 : 0;
    qsort(jobs, page->count, sizeof *jobs, by_turn);
    for (; page->count > most; page->omitted++)
        values_free(&jobs[--page->count]);
}

void scrape_page_build(struct scrape_page *page, struct model *model, struct view view,
                       int64_t now_ms)
{
    expire(model, now_ms);
    size_t count = 0;
    struct scrape_values *all =
        alloc_zeroed(model->job_count + model->kept_value_count, sizeof *all);
    for (struct job *job = model->running; job; job = job->next)
        all[count++] = values_of(job);
    for (struct job *job = model->ended; job; job = job->next)
        all[count++] = values_of(job);
    struct reader kept = reader_of(model->kept_values.data, model->kept_values.size);
    while (reader_more(&kept)) {
        struct reader in = reader_blob(&kept);
        fields_load(&all[count++], kept_fields, &in);
    }
    qsort(all, count, sizeof *all, by_labels);

    *page = (struct scrape_page){.jobs = all};
    for (size_t i = 0; i < count; i++) {
        bool repeats = page->count > 0 && compare_labels(&all[i], &all[page->count - 1]) == 0;
        if (repeats || !view_shows_job(&view, all[i].id, all[i].uid) ||
            !is_recent(all[i].end_ms, now_ms))
            values_free(&all[i]);
        else
            all[page->count++] = all[i];
    }
    scrape_page_cut(page, SCRAPE_MAX_JOBS);
    for (size_t i = 0; i < page->count; i++)
        if (all[i].job)
            values_measure(&all[i], all[i].job, now_ms);
}

void scrape_page_free(struct scrape_page *page)
{
    for (size_t i = 0; i < page->count; i++)
        values_free(&page->jobs[i]);
    free(page->jobs);
}
