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

_Static_assert((int)TALLY_COUNTERS == (int)JOB_SCRAPED_COUNTERS, "a job remembers each counter");

/* A job that may get a place on a page. Only those that do are measured. */
struct candidate {
    struct tally *tally;
    struct job *job; /* NULL: the tally is a kept one */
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

static void tally_events(struct job *job, double *figure)
{
    struct leak leak;
    job_leak(job, &leak); /* a scrape does not wait for the disk; the next one has the rest */
    figure[TALLY_LEAK_BYTES] = leak.kb_per_event * 1024;
    figure[TALLY_LEAK_ERROR_BYTES] = leak.standard_error * 1024;
    figure[TALLY_TO_LIMIT_S] = job_seconds_to_limit(job, &leak);
    int64_t last_ms = 0;
    for (size_t i = 0; i < job->process_count; i++) {
        const struct process *process = job->processes[i];
        figure[TALLY_EVENTS] += (double)events_count(&process->events);
        figure[TALLY_EVENTS_DROPPED] += (double)process->events.dropped;
        last_ms = max_i64(last_ms, process->last_event_ms);
    }
    figure[TALLY_LAST_EVENT_S] = last_ms ? (double)last_ms / 1000 : NAN;
}

static void tally_regions(const struct job *job, struct tally *tally)
{
    struct region_table table;
    region_table_build(&table, job, NULL);
    for (size_t i = 0; i < table.count && i < TALLY_REGIONS; i++) {
        const struct region *region = &table.rows[i].region;
        tally->regions[i].name = alloc_text(region->name);
        tally->regions[i].self_s = (double)region->totals.self_ns / NS_PER_S;
        tally->regions[i].calls = (double)region->totals.count;
    }
    region_table_free(&table);
}

/* A scraper takes any fall for a restart from zero, and so counts the whole sum again. Busy time
 * does fall: when an open region's estimate is amended, and when regions take over from cpu. */
static void hold_counters(struct job *job, double *figure)
{
    for (size_t i = 0; i < TALLY_COUNTERS; i++) {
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

static struct tally *tally_create(const struct job *job)
{
    const struct job_info *info = &job->info;
    char id[sizeof "18446744073709551615"];
    snprintf(id, sizeof id, "%" PRIu64, info->id);
    struct tally *tally = alloc_zeroed(1, sizeof *tally);
    *tally = (struct tally){.id = info->id,
                            .uid = info->uid,
                            .state = info->life.state,
                            .end_ms = end_of(job),
                            .name = alloc_text(info->name),
                            .key = alloc_text(info->key ? info->key : id),
                            .user = alloc_text(info->user)};
    return tally;
}

static void tally_measure(struct tally *tally, struct job *job)
{
    double *figure = tally->figure;
    job_refresh(job, REFRESH_TOTALS);
    tally_events(job, figure);
    tally_regions(job, tally);

    struct balance balance = job_balance(job);
    int64_t cpu_ns = job_cpu_ns(job);
    enum frame_source source = job_source(job);
    /* Signed, so that a sum which an amendment took below zero is not held as a huge one. */
    figure[TALLY_BUSY_S] =
        job->busy[source] ? (double)(int64_t)job->busy_ns[source] / NS_PER_S : NAN;
    figure[TALLY_CPU_S] = cpu_ns < 0 ? NAN : (double)cpu_ns / NS_PER_S;
    figure[TALLY_START_S] = (double)job->info.life.start_ms / 1000;
    figure[TALLY_PROCESSES] = (double)job->running;
    figure[TALLY_RESIDENT_BYTES] = measured(job->usage.now[USAGE_RSS_KB], 1024);
    figure[TALLY_PEAK_RESIDENT_BYTES] = measured(job->usage.peak[USAGE_RSS_KB], 1024);
    figure[TALLY_LIMIT_BYTES] = measured(job->cgroup.limit_kb, 1024);
    figure[TALLY_OOM_KILLS] = measured(job->cgroup.oom_kills, 1);
    figure[TALLY_RANKS] = balance.ranks ? (double)balance.ranks : NAN;
    figure[TALLY_SLOWEST_BUSY_S] = balance.ranks ? (double)balance.most_ns / NS_PER_S : NAN;
    figure[TALLY_EXIT_CODE] = measured(job->info.life.exit_code, 1);
    hold_counters(job, figure);
}

static void tally_destroy(struct tally *tally)
{
    for (size_t i = 0; i < TALLY_REGIONS; i++)
        free(tally->regions[i].name);
    free(tally->name);
    free(tally->key);
    free(tally->user);
    free(tally);
}

static bool is_recent(int64_t end_ms, int64_t now_ms)
{
    return end_ms >= now_ms - TALLY_KEEP_MS;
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

/* Kept as a struct with its texts, a tally would take four times the room, in blocks that each
 * hold a page among those of jobs that have been freed. */
static void put_tally(struct bytes *out, const struct tally *tally)
{
    bytes_put_signed(out, tally->end_ms);
    bytes_put(out, tally->state);
    bytes_put(out, tally->id);
    bytes_put(out, tally->uid);
    bytes_put_text(out, tally->name);
    bytes_put_text(out, tally->key);
    bytes_put_text(out, tally->user);
    for (size_t i = 0; i < TALLY_FIGURES; i++)
        put_figure(out, tally->figure[i]);
    for (size_t i = 0; i < TALLY_REGIONS && tally->regions[i].name; i++) {
        bytes_put_text(out, tally->regions[i].name);
        put_figure(out, tally->regions[i].self_s);
        put_figure(out, tally->regions[i].calls);
    }
}

static struct tally *read_tally(struct reader in)
{
    struct tally *tally = alloc_zeroed(1, sizeof *tally);
    tally->end_ms = reader_signed(&in);
    tally->state = (enum state)reader_get(&in);
    tally->id = reader_get(&in);
    tally->uid = (uint32_t)reader_get(&in);
    reader_text(&in, &tally->name);
    reader_text(&in, &tally->key);
    reader_text(&in, &tally->user);
    for (size_t i = 0; i < TALLY_FIGURES; i++)
        tally->figure[i] = read_figure(&in);
    for (size_t i = 0; i < TALLY_REGIONS && reader_more(&in); i++) {
        reader_text(&in, &tally->regions[i].name);
        tally->regions[i].self_s = read_figure(&in);
        tally->regions[i].calls = read_figure(&in);
    }
    return tally;
}

/* A blob for each. */
static struct reader kept_tallies(const struct model *model)
{
    struct reader kept = reader_of(model->tallies.data, model->tallies.size);
    kept.at += model->tallies_start;
    return kept;
}

static void drop_spent_bytes(struct model *model)
{
    struct reader kept = kept_tallies(model);
    size_t size = (size_t)(kept.end - kept.at);
    struct bytes rest = {alloc_copy(kept.at, size), size, size};
    bytes_free(&model->tallies);
    model->tallies = rest;
    model->tallies_start = 0;
}

/* Drops the first while they are too old or too many. Old ones may remain behind. */
static void expire(struct model *model, int64_t now_ms)
{
    for (struct reader kept = kept_tallies(model); reader_more(&kept); model->tally_count--) {
        struct reader oldest = reader_blob(&kept);
        bool is_early = is_recent(reader_signed(&oldest), now_ms);
        if (is_early && model->tally_count <= TALLY_MAX_JOBS)
            break;
        model->counters.tallies_dropped += is_early;
        model->tallies_start = (size_t)(kept.at - model->tallies.data);
    }
    if (model->tallies_start > model->tallies.size / 2)
        drop_spent_bytes(model);
}

void tallies_keep(struct job *job, int64_t now_ms)
{
    struct model *model = job->model;
    if (!is_recent(end_of(job), now_ms))
        return;
    struct tally *tally = tally_create(job);
    struct bytes encoded = {0};
    tally_measure(tally, job);
    put_tally(&encoded, tally);
    bytes_put_blob(&model->tallies, encoded.data, encoded.size);
    bytes_free(&encoded);
    tally_destroy(tally);
    model->tally_count++;
    expire(model, now_ms);
}

void tallies_shrink(struct model *model, int64_t now_ms)
{
    expire(model, now_ms);
    if (model->tallies.capacity > model->tallies.size - model->tallies_start)
        drop_spent_bytes(model);
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Running jobs, oldest first, so that a newcomer displaces none. Then the latest to end. */
static int compare_claims(const struct candidate *a, const struct candidate *b)
{
    int order = COMPARE(b->tally->end_ms, a->tally->end_ms);
    order = order ? order : COMPARE(a->tally->id, b->tally->id);
    /* A job that was read back from disk has forgotten what scrapers were told. */
    return order ? order : COMPARE(a->job != NULL, b->job != NULL);
}

static int compare_labels(const struct tally *a, const struct tally *b)
{
    int order = strcmp(a->user, b->user);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : strcmp(a->key, b->key);
}

static int by_labels(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    int order = compare_labels(a->tally, b->tally);
    return order ? order : compare_claims(a, b);
}

static int by_user(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    int order = COMPARE(a->tally->uid, b->tally->uid);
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
    if ((uid && candidate.tally->uid != *uid) || !is_recent(candidate.tally->end_ms, now_ms)) {
        tally_destroy(candidate.tally);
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
        if (compare_labels(all->list[i].tally, all->list[kept - 1].tally) == 0)
            tally_destroy(all->list[i].tally);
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
        if (all->list[i].tally->uid == all->list[i - 1].tally->uid)
            all->list[i].turn = all->list[i - 1].turn + 1;
    qsort(all->list, all->count, sizeof *all->list, by_turn);
}

void tally_page_build(struct tally_page *page, struct model *model, const uint32_t *uid,
                      int64_t now_ms)
{
    struct candidates all = {0};
    *page = (struct tally_page){0};
    expire(model, now_ms);
    for (struct job *job = model->running; job; job = job->next)
        offer(&all, (struct candidate){.tally = tally_create(job), .job = job}, uid, now_ms);
    for (struct job *job = model->ended; job; job = job->next)
        offer(&all, (struct candidate){.tally = tally_create(job), .job = job}, uid, now_ms);
    for (struct reader kept = kept_tallies(model); reader_more(&kept);)
        offer(&all, (struct candidate){.tally = read_tally(reader_blob(&kept))}, uid, now_ms);
    if (all.count == 0)
        return;
    drop_repeats(&all);
    if (all.count > TALLY_MAX_JOBS)
        order_fairly(&all);
    page->tallies = alloc_zeroed(all.count, sizeof(struct tally *));
    for (size_t i = 0; i < all.count; i++) {
        if (i >= TALLY_MAX_JOBS) {
            tally_destroy(all.list[i].tally);
            page->omitted++;
            continue;
        }
        if (all.list[i].job)
            tally_measure(all.list[i].tally, all.list[i].job);
        page->tallies[page->count++] = all.list[i].tally;
    }
    free(all.list);
}

void tally_page_free(struct tally_page *page)
{
    for (size_t i = 0; i < page->count; i++)
        tally_destroy(page->tallies[i]);
    free(page->tallies);
}
