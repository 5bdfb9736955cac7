/* /metrics: Prometheus text. No label holds a pid, a thread or a rank, so a job has a few dozen
 * series however large it is. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/http/decimal.h"
#include "daemon/http/routes.h"
#include "daemon/model/alloc.h"
#include "daemon/model/tally.h"

#define TYPE_METRICS "text/plain; version=0.0.4; charset=utf-8"

/* A name that ends in _total is a counter; the others are gauges. */
static const struct {
    const char *name, *help;
} figures[TALLY_FIGURES] = {
    [TALLY_BUSY_S] = {"busy_seconds_total",
                      "Thread time in regions, or on a processor if the job has none"},
    [TALLY_CPU_S] = {"cpu_seconds_total", "User and system CPU time"},
    [TALLY_EVENTS] = {"events_total", "Events"},
    [TALLY_EVENTS_DROPPED] = {"events_dropped_total", "Events that were lost on the way"},
    [TALLY_LAST_EVENT_S] = {"last_event_timestamp_seconds", "When the newest event began"},
    [TALLY_START_S] = {"start_timestamp_seconds", "When the job began"},
    [TALLY_PROCESSES] = {"processes", "Running processes"},
    [TALLY_RESIDENT_BYTES] = {"resident_bytes", "Resident memory, summed over processes"},
    [TALLY_PEAK_RESIDENT_BYTES] = {"peak_resident_bytes", "The highest sample of that"},
    [TALLY_LEAK_BYTES] = {"leak_per_event_bytes",
                          "The steepest rise of a process's resident memory"},
    [TALLY_LEAK_ERROR_BYTES] = {"leak_error_per_event_bytes", "The standard error of that"},
    [TALLY_LIMIT_BYTES] = {"memory_limit_bytes", "The cgroup's limit"},
    [TALLY_TO_LIMIT_S] = {"time_to_memory_limit_seconds", "Until a leak reaches that limit"},
    [TALLY_OOM_KILLS] = {"oom_kills_total", "Processes that the cgroup's OOM killer ended"},
    [TALLY_RANKS] = {"ranks", "Ranks on this node"},
    [TALLY_SLOWEST_BUSY_S] = {"slowest_rank_busy_seconds_total",
                              "Busy time of the rank that has most"},
    [TALLY_EXIT_CODE] = {"exit_code", "Of a job that has finished"},
};

struct entry {
    const struct tally *tally;
    struct tally *owned; /* or NULL */
    char *labels;
};

struct scrape {
    const struct question *question;
    struct bytes *out;
    struct entry *entries;
    size_t count, omitted;
};

static void append_label(struct bytes *out, const char *name, const char *value)
{
    append_text(out, name);
    append_text(out, "=\"");
    for (; *value; value++) {
        if (strchr("\\\"\n", *value))
            append_text(out, "\\");
        bytes_append(out, *value == '\n' ? "n" : value, 1);
    }
    append_text(out, "\"");
}

static char *labels_of(const struct job_info *info)
{
    char id[DECIMAL_MAX_BYTES];
    struct bytes text = {0};
    *decimal_unsigned(id, info->id) = '\0';
    append_label(&text, "job_name", info->name);
    append_label(&text, ",job_key", info->key ? info->key : id);
    append_label(&text, ",user", info->user);
    bytes_append(&text, "", 1);
    return (char *)text.data;
}

/* Running jobs are offered first, so it is ended ones that go without when there are too many. */
static void offer(struct scrape *scrape, struct job *job, const struct tally *kept)
{
    const struct question *question = scrape->question;
    const struct job_info *info = job ? &job->info : &kept->info;
    if ((question->own_only && info->uid != question->uid) ||
        (info->life.state != STATE_RUNNING && info->life.end_ms < question->now_ms - TALLY_KEEP_MS))
        return;
    if (scrape->count == TALLY_MAX_JOBS) {
        scrape->omitted++;
        return;
    }
    struct tally *owned = job ? tally_create(job) : NULL;
    scrape->entries = alloc_grow(scrape->entries, scrape->count, sizeof *scrape->entries);
    scrape->entries[scrape->count++] = (struct entry){job ? owned : kept, owned, labels_of(info)};
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
    int order = strcmp(a->labels, b->labels);
    return order
               ? order
               : (a->tally->info.id < b->tally->info.id) - (a->tally->info.id > b->tally->info.id);
}

static void entry_free(struct entry *entry)
{
    if (entry->owned)
        tally_destroy(entry->owned);
    free(entry->labels);
}

/* A series may appear only once. When a key is used again, the newer job has it. */
static void drop_repeats(struct scrape *scrape)
{
    size_t kept = 0;
    if (scrape->count > 0)
        qsort(scrape->entries, scrape->count, sizeof *scrape->entries, compare_entries);
    for (size_t i = 0; i < scrape->count; i++) {
        if (kept > 0 && strcmp(scrape->entries[i].labels, scrape->entries[kept - 1].labels) == 0)
            entry_free(&scrape->entries[i]);
        else
            scrape->entries[kept++] = scrape->entries[i];
    }
    scrape->count = kept;
}

static void append_heading(struct bytes *out, const char *name, const char *help)
{
    const char *suffix = strrchr(name, '_');
    const char *type = suffix && strcmp(suffix, "_total") == 0 ? "counter" : "gauge";
    const char *const parts[] = {
        "# HELP millimon_", name, " ", help, ".\n# TYPE millimon_", name, " ", type, "\n"};
    for (size_t i = 0; i < sizeof parts / sizeof parts[0]; i++)
        append_text(out, parts[i]);
}

/* `labels` may be empty, and `label` NULL. What was not measured has no sample. */
static void append_sample(struct bytes *out, const char *name, const char *labels,
                          const char *label, const char *text, double value)
{
    char number[DECIMAL_MAX_BYTES];
    if (!isfinite(value))
        return;
    snprintf(number, sizeof number, " %.15g\n", value);
    append_text(out, "millimon_");
    append_text(out, name);
    if (labels[0] || label) {
        append_text(out, "{");
        append_text(out, labels);
        append_text(out, labels[0] && label ? "," : "");
        if (label)
            append_label(out, label, text);
        append_text(out, "}");
    }
    append_text(out, number);
}

static void append_regions(const struct scrape *scrape, const char *name, const char *help,
                           bool calls)
{
    append_heading(scrape->out, name, help);
    for (size_t i = 0; i < scrape->count; i++) {
        const struct tally *tally = scrape->entries[i].tally;
        for (size_t r = 0; r < TALLY_REGIONS && tally->regions[r].name; r++)
            append_sample(scrape->out, name, scrape->entries[i].labels, "region",
                          tally->regions[r].name,
                          calls ? tally->regions[r].calls : tally->regions[r].self_s);
    }
}

static void append_jobs(const struct scrape *scrape)
{
    const struct entry *entries = scrape->entries;
    for (size_t figure = 0; figure < TALLY_FIGURES; figure++) {
        append_heading(scrape->out, figures[figure].name, figures[figure].help);
        for (size_t i = 0; i < scrape->count; i++)
            append_sample(scrape->out, figures[figure].name, entries[i].labels, NULL, NULL,
                          entries[i].tally->figure[figure]);
    }
    append_heading(scrape->out, "job_state", "1, for the state that the job is in");
    for (size_t i = 0; i < scrape->count; i++)
        append_sample(scrape->out, "job_state", entries[i].labels, "state",
                      state_name(entries[i].tally->info.life.state), 1);
    append_regions(scrape, "region_self_seconds_total",
                   "Self time of the five regions that have most", false);
    append_regions(scrape, "region_calls_total", "Finished spans of those regions", true);
}

static void append_single(struct bytes *out, const char *name, const char *help, double value)
{
    append_heading(out, name, help);
    append_sample(out, name, "", NULL, NULL, value);
}

static void append_daemon(const struct scrape *scrape)
{
    struct bytes *out = scrape->out;
    const struct counters *counters = &scrape->question->model->counters;
    struct store_status store = store_status(scrape->question->store);
    append_heading(out, "build_info", "1, for the daemon's version");
    append_sample(out, "build_info", "", "version", MILLIMON_VERSION_STRING, 1);
    append_single(out, "store_ok", "0 while the history cannot be written", !store.error);
    append_single(out, "store_size_bytes", "The size of the history", (double)store.size_bytes);
    append_single(out, "jobs_omitted", "Jobs left out of this page by its limit",
                  (double)scrape->omitted);
    append_heading(out, "losses_total",
                   "What the daemon refused or lost, by the counters of /status");
#define APPEND_COUNTER(name, meaning)                                                              \
    append_sample(out, "losses_total", "", "kind", #name, (double)counters->name);
    COUNTERS(APPEND_COUNTER)
}

int answer_metrics(const struct question *question, struct reply *reply)
{
    struct model *model = question->model;
    struct scrape scrape = {.question = question, .out = &reply->body};
    tallies_expire(model, question->now_ms);
    for (struct job *job = model->running; job; job = job->next)
        offer(&scrape, job, NULL);
    for (struct job *job = model->ended; job; job = job->next)
        offer(&scrape, job, NULL);
    for (const struct tally *tally = model->tallies; tally; tally = tally->next)
        offer(&scrape, NULL, tally);
    drop_repeats(&scrape);
    append_jobs(&scrape);
    append_daemon(&scrape);
    for (size_t i = 0; i < scrape.count; i++)
        entry_free(&scrape.entries[i]);
    free(scrape.entries);
    return reply_body(reply, TYPE_METRICS);
}
