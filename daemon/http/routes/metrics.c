/* /metrics: Prometheus text. No label holds a pid, a thread or a rank, so a job has a few dozen
 * series however large it is. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/decimal.h"
#include "common/hash.h"
#include "common/utf8.h"
#include "daemon/http/routes/routes.h"
#include "daemon/model/findings/scrape.h"
#include "daemon/store/store.h"

#define TYPE_METRICS "text/plain; version=0.0.4; charset=utf-8"

/* Labels repeat on every line. At these sizes the fullest page fits the default reply limit. */
enum { LABEL_MAX_BYTES = 128, LABEL_MAX_ESCAPES = 64 };

/* A name that ends in _total is a counter; the others are gauges. */
static const struct {
    const char *name, *help;
} figures[SCRAPE_FIGURES] = {
    [SCRAPE_BUSY_S] = {"busy_seconds_total",
                       "Thread time in regions, or on a processor if the job has none"},
    [SCRAPE_CPU_S] = {"cpu_seconds_total", "User and system CPU time"},
    [SCRAPE_EVENTS] = {"events_total", "Events, including those that sampling left out"},
    [SCRAPE_EVENTS_DROPPED] = {"events_dropped_total", "Events that were lost on the way"},
    [SCRAPE_LAST_EVENT_S] = {"last_event_timestamp_seconds", "When the newest event began"},
    [SCRAPE_START_S] = {"start_timestamp_seconds", "When the job began"},
    [SCRAPE_PROCESSES] = {"processes", "Running processes"},
    [SCRAPE_RESIDENT_BYTES] = {"resident_memory_bytes", "Resident memory, summed over processes"},
    [SCRAPE_PEAK_RESIDENT_BYTES] = {"peak_resident_memory_bytes", "The most resident memory seen"},
    [SCRAPE_LEAK_BYTES] = {"leak_per_event_bytes",
                           "The steepest rise of a process's resident memory"},
    [SCRAPE_LEAK_ERROR_BYTES] = {"leak_error_per_event_bytes", "The standard error of the leak"},
    [SCRAPE_LIMIT_BYTES] = {"memory_limit_bytes", "The memory limit of the job's cgroup"},
    [SCRAPE_TO_LIMIT_S] = {"time_to_memory_limit_seconds",
                           "Until the leak reaches the memory limit"},
    [SCRAPE_OOM_KILLS] = {"oom_kills_total", "Processes that the cgroup's OOM killer ended"},
    [SCRAPE_RANKS] = {"ranks", "Ranks on this node"},
    [SCRAPE_SLOWEST_BUSY_S] = {"slowest_rank_busy_seconds", "Busy time of the rank that has most"},
    [SCRAPE_EXIT_CODE] = {"exit_code", "The exit code of a job that has finished"},
};

struct scrape {
    const struct question *question;
    struct bytes *out;
    struct scrape_page page;
    char **labels; /* for each job */
};

/* A long value is cut between characters. A hash of the whole then keeps it apart from others, and
 * makes it longer than any that was not cut. */
static void append_label(struct bytes *out, const char *name, const char *value)
{
    size_t size = strlen(value);
    size_t shown = utf8_cut(value, size < LABEL_MAX_BYTES ? size : LABEL_MAX_BYTES);
    append_text(out, name);
    append_text(out, "=\"");
    for (size_t i = 0, escapes = 0; i < shown; i++) {
        if (strchr("\\\"\n", value[i])) {
            append_text(out, "\\");
            shown = ++escapes == LABEL_MAX_ESCAPES ? i + 1 : shown;
        }
        bytes_append(out, value[i] == '\n' ? "n" : value + i, 1);
    }
    if (shown < size) {
        char hash[sizeof "~0123456789abcdef"];
        snprintf(hash, sizeof hash, "~%016" PRIx64, (uint64_t)XXH3_64bits(value, size));
        append_text(out, hash);
    }
    append_text(out, "\"");
}

static char *labels_of(const struct scrape_values *values)
{
    struct bytes text = {0};
    append_label(&text, "job_name", values->name);
    append_label(&text, ",job_key", values->key);
    append_label(&text, ",user", values->user);
    bytes_append(&text, "", 1);
    return (char *)text.data;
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
    char number[sizeof " -1.23456789012345e+308\n"];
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
    for (size_t i = 0; i < scrape->page.count; i++) {
        const struct scrape_values *values = scrape->page.jobs[i];
        for (size_t r = 0; r < SCRAPE_REGIONS && values->regions[r].name; r++)
            append_sample(scrape->out, name, scrape->labels[i], "region", values->regions[r].name,
                          calls ? values->regions[r].calls : values->regions[r].self_s);
    }
}

/* Unless it has one above, a metric's name is its key, with Prometheus' unit and suffix. */
static void append_figure(const struct scrape *scrape, size_t figure)
{
    char derived[128];
    const char *name = figures[figure].name, *help = figures[figure].help;
    if (!name) {
        static const char *const units[] = {[UNIT_COUNT] = "",
                                            [UNIT_BYTES] = "_bytes",
                                            [UNIT_KB] = "_bytes",
                                            [UNIT_NS] = "_seconds"};
        const struct usage_metric *metric = &usage_metrics[figure - SCRAPE_METRICS];
        const char *end =
            metric->unit == UNIT_COUNT ? strchr(metric->key, '\0') : strrchr(metric->key, '_');
        snprintf(derived, sizeof derived, "%.*s%s%s", (int)(end - metric->key), metric->key,
                 units[metric->unit], metric->kind == METRIC_TOTAL ? "_total" : "");
        name = derived;
        help = metric->title;
    }
    append_heading(scrape->out, name, help);
    for (size_t i = 0; i < scrape->page.count; i++)
        append_sample(scrape->out, name, scrape->labels[i], NULL, NULL,
                      scrape->page.jobs[i]->figure[figure]);
}

static void append_jobs(const struct scrape *scrape)
{
    struct scrape_values *const *jobs = scrape->page.jobs;
    for (size_t figure = 0; figure < SCRAPE_FIGURES; figure++)
        append_figure(scrape, figure);
    append_heading(scrape->out, "job_state", "1, for the state that the job is in");
    for (size_t i = 0; i < scrape->page.count; i++)
        append_sample(scrape->out, "job_state", scrape->labels[i], "state",
                      state_name(jobs[i]->state), 1);
    append_regions(scrape, "region_self_seconds_total",
                   "Self time of the five regions that have most", false);
    append_regions(scrape, "region_calls_total",
                   "Finished spans of the five regions that have most self time", true);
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
                  (double)scrape->page.omitted);
    append_heading(out, "losses_total",
                   "What the daemon refused or lost, by the counters of /status");
#define APPEND_COUNTER(name, meaning)                                                              \
    append_sample(out, "losses_total", "", "kind", #name, (double)counters->name);
    COUNTERS(APPEND_COUNTER)
}

int answer_metrics(const struct question *question, struct reply *reply)
{
    struct scrape scrape = {.question = question, .out = &reply->body};
    scrape_page_build(&scrape.page, question->model, question->own_only ? &question->uid : NULL,
                      question->now_ms);
    scrape.labels = alloc_zeroed(scrape.page.count, sizeof *scrape.labels);
    for (size_t i = 0; i < scrape.page.count; i++)
        scrape.labels[i] = labels_of(scrape.page.jobs[i]);
    append_jobs(&scrape);
    append_daemon(&scrape);
    for (size_t i = 0; i < scrape.page.count; i++)
        free(scrape.labels[i]);
    free(scrape.labels);
    scrape_page_free(&scrape.page);
    return reply_body(reply, TYPE_METRICS);
}
