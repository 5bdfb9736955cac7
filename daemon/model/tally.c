#include "daemon/model/tally.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "daemon/model/alloc.h"
#include "daemon/model/outlook.h"
#include "daemon/model/region_table.h"

_Static_assert((int)TALLY_COUNTERS == (int)JOB_SCRAPED_COUNTERS, "a job remembers each counter");

/* A job that may get a place on a page. Only those that do are measured. */
struct candidate {
    struct tally *tally;
    struct job *job; /* NULL: the tally is a kept one */
    size_t turn;     /* how many jobs of its user come first */
};

struct tally_pack {
    size_t users;
    struct tally tallies[]; /* their texts follow */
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

static struct tally *tally_create(const struct job *job)
{
    struct tally *tally = alloc_zeroed(1, sizeof *tally);
    job_info_copy(&tally->info, &job->info);
    if (!tally->info.key) {
        char id[sizeof "18446744073709551615"];
        snprintf(id, sizeof id, "%" PRIu64, job->info.id);
        tally->info.key = alloc_text(id);
    }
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
    if (tally->pack) {
        if (--tally->pack->users == 0)
            free(tally->pack);
        return;
    }
    for (size_t i = 0; i < TALLY_REGIONS; i++)
        free(tally->regions[i].name);
    job_info_free(&tally->info);
    free(tally);
}

static bool is_recent(const struct job_info *info, int64_t now_ms)
{
    return info->life.state == STATE_RUNNING || info->life.end_ms >= now_ms - TALLY_KEEP_MS;
}

void tallies_expire(struct model *model, int64_t now_ms)
{
    while (model->tallies &&
           (model->tally_count > TALLY_MAX_JOBS || !is_recent(&model->tallies->info, now_ms))) {
        struct tally *oldest = model->tallies;
        model->counters.tallies_dropped += is_recent(&oldest->info, now_ms);
        DL_DELETE(model->tallies, oldest);
        model->tally_count--;
        tally_destroy(oldest);
    }
}

void tallies_keep(struct job *job, int64_t now_ms)
{
    struct model *model = job->model;
    if (!is_recent(&job->info, now_ms))
        return;
    struct tally *tally = tally_create(job);
    tally_measure(tally, job);
    DL_APPEND(model->tallies, tally);
    model->tally_count++;
    tallies_expire(model, now_ms);
}

enum { TALLY_TEXTS = 4 + TALLY_REGIONS };

/* The place of a text, which may be NULL. */
static char **text_of(struct tally *tally, size_t index)
{
    char **const of_job[] = {&tally->info.name, &tally->info.user, &tally->info.host,
                             &tally->info.key};
    return index < TALLY_REGIONS ? &tally->regions[index].name : of_job[index - TALLY_REGIONS];
}

void tallies_pack(struct model *model)
{
    /* New ones are appended, so if the last is packed, all are. */
    if (!model->tallies || model->tallies->prev->pack)
        return;
    size_t size = sizeof(struct tally_pack) + model->tally_count * sizeof(struct tally);
    for (struct tally *tally = model->tallies; tally; tally = tally->next)
        for (size_t i = 0; i < TALLY_TEXTS; i++)
            size += *text_of(tally, i) ? strlen(*text_of(tally, i)) + 1 : 0;
    struct tally_pack *pack = alloc_zeroed(1, size);
    char *texts = (char *)(pack->tallies + model->tally_count);
    struct tally *old = model->tallies;
    model->tallies = NULL;
    while (old) {
        struct tally *next = old->next;
        struct tally *moved = &pack->tallies[pack->users++];
        *moved = *old;
        moved->pack = pack;
        for (size_t i = 0; i < TALLY_TEXTS; i++) {
            const char *text = *text_of(old, i);
            *text_of(moved, i) = text ? texts : NULL;
            texts = text ? stpcpy(texts, text) + 1 : texts;
        }
        DL_APPEND(model->tallies, moved);
        tally_destroy(old);
        old = next;
    }
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Running jobs, oldest first, so that a newcomer displaces none. Then the latest to end. */
static int compare_claims(const struct candidate *a, const struct candidate *b)
{
    const struct job_info *x = &a->tally->info;
    const struct job_info *y = &b->tally->info;
    int order = COMPARE(y->life.state == STATE_RUNNING ? INT64_MAX : y->life.end_ms,
                        x->life.state == STATE_RUNNING ? INT64_MAX : x->life.end_ms);
    order = order ? order : COMPARE(x->id, y->id);
    /* A job that was read back from disk has forgotten what scrapers were told. */
    return order ? order : COMPARE(a->job != NULL, b->job != NULL);
}

static int compare_labels(const struct job_info *a, const struct job_info *b)
{
    int order = strcmp(a->user, b->user);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : strcmp(a->key, b->key);
}

static int by_labels(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    int order = compare_labels(&a->tally->info, &b->tally->info);
    return order ? order : compare_claims(a, b);
}

static int by_user(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    int order = COMPARE(a->tally->info.uid, b->tally->info.uid);
    return order ? order : compare_claims(a, b);
}

static int by_turn(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    return a->turn != b->turn ? COMPARE(a->turn, b->turn) : compare_claims(a, b);
}

static void release(struct tally *tally)
{
    if (!tally->prev)
        tally_destroy(tally);
}

static void offer(struct candidates *all, struct candidate candidate, const uint32_t *uid,
                  int64_t now_ms)
{
    const struct job_info *info = candidate.job ? &candidate.job->info : &candidate.tally->info;
    if ((uid && info->uid != *uid) || !is_recent(info, now_ms))
        return;
    if (candidate.job)
        candidate.tally = tally_create(candidate.job);
    all->list = alloc_grow(all->list, all->count, sizeof *all->list);
    all->list[all->count++] = candidate;
}

static void drop_repeats(struct candidates *all)
{
    size_t kept = 1;
    qsort(all->list, all->count, sizeof *all->list, by_labels);
    for (size_t i = 1; i < all->count; i++) {
        if (compare_labels(&all->list[i].tally->info, &all->list[kept - 1].tally->info) == 0)
            release(all->list[i].tally);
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
        if (all->list[i].tally->info.uid == all->list[i - 1].tally->info.uid)
            all->list[i].turn = all->list[i - 1].turn + 1;
    qsort(all->list, all->count, sizeof *all->list, by_turn);
}

void tally_page_build(struct tally_page *page, struct model *model, const uint32_t *uid,
                      int64_t now_ms)
{
    struct candidates all = {0};
    *page = (struct tally_page){0};
    tallies_expire(model, now_ms);
    for (struct job *job = model->running; job; job = job->next)
        offer(&all, (struct candidate){.job = job}, uid, now_ms);
    for (struct job *job = model->ended; job; job = job->next)
        offer(&all, (struct candidate){.job = job}, uid, now_ms);
    for (struct tally *tally = model->tallies; tally; tally = tally->next)
        offer(&all, (struct candidate){.tally = tally}, uid, now_ms);
    if (all.count == 0)
        return;
    drop_repeats(&all);
    if (all.count > TALLY_MAX_JOBS)
        order_fairly(&all);
    page->tallies = alloc_zeroed(all.count, sizeof(struct tally *));
    for (size_t i = 0; i < all.count; i++) {
        if (i >= TALLY_MAX_JOBS) {
            release(all.list[i].tally);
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
        release(page->tallies[i]);
    free(page->tallies);
}
