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
#include "daemon/model/findings/findings.h"
#include "daemon/model/findings/scrape.h"
#include "daemon/store/store.h"

#define TYPE_METRICS "text/plain; version=0.0.4; charset=utf-8"

/* Labels repeat on every line. */
enum { LABEL_MAX_BYTES = 128 };

/* A name that ends in _total is a counter; the others are gauges. */
static const struct family {
    const char *name, *help;
} figures[SCRAPE_FIGURES] = {
    [SCRAPE_BUSY_S] = {"busy_seconds_total",
                       "Thread time in regions, or on a processor for a process with none"},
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
    [SCRAPE_MPI_S] = {"mpi_seconds_total", "Thread time in MPI calls"},
    [SCRAPE_RANKS_BUSY_S] = {"ranks_busy_seconds",
                             "Busy time in regions of all ranks on this node"},
    [SCRAPE_SLOWEST_BUSY_S] = {"slowest_rank_busy_seconds",
                               "Busy time in regions of the rank that has most"},
    [SCRAPE_EXIT_CODE] = {"exit_code", "The exit code of a job that has finished"},
};

static const struct family region_figures[SCRAPE_REGION_FIGURES] = {
    [SCRAPE_REGION_SELF_S] = {"region_self_seconds_total",
                              "Self time in finished spans, of the five regions that have most"},
    [SCRAPE_REGION_OPEN_SELF_S] = {"region_open_self_seconds",
                                   "Self time so far in the open spans of those regions"},
    [SCRAPE_REGION_CALLS] = {"region_calls_total", "Finished spans of those regions"},
};

/* A long value is cut between characters. A hash of the whole then keeps it apart from others, and
 * makes it longer than any that was not cut. */
static void append_label(struct bytes *out, const char *name, const char *value)
{
    size_t size = strlen(value);
    size_t shown = utf8_cut(value, size < LABEL_MAX_BYTES ? size : LABEL_MAX_BYTES);
    append_format(out, "%s=\"", name);
    for (size_t i = 0; i < shown; i++) {
        if (strchr("\\\"\n", value[i]))
            append_text(out, "\\");
        bytes_append(out, value[i] == '\n' ? "n" : value + i, 1);
    }
    if (shown < size)
        append_format(out, "~%016" PRIx64, (uint64_t)XXH3_64bits(value, size));
    append_text(out, "\"");
}

static void append_heading(struct bytes *out, const char *name, const char *help)
{
    const char *suffix = strrchr(name, '_');
    const char *type = suffix && strcmp(suffix, "_total") == 0 ? "counter" : "gauge";
    append_format(out, "# HELP millimon_%s %s.\n# TYPE millimon_%s %s\n", name, help, name, type);
}

/* `label` is one more after the job's, or NULL. What was not measured has no sample. */
static void append_sample(struct bytes *out, const char *name, const struct bytes *labels,
                          const char *label, const char *text, double value)
{
    if (!isfinite(value))
        return;
    append_text(out, "millimon_");
    append_text(out, name);
    bytes_append(out, labels->data, labels->size);
    if (label)
        append_label(out, label, text);
    append_format(out, "} %.15g\n", value);
}

static void append_regions(struct bytes *out, const struct scrape_page *page,
                           const struct bytes *labels, size_t figure)
{
    const char *name = region_figures[figure].name;
    append_heading(out, name, region_figures[figure].help);
    for (size_t i = 0; i < page->count; i++) {
        const struct scrape_values *values = &page->jobs[i];
        for (size_t r = 0; r < SCRAPE_REGIONS && values->regions[r].name; r++)
            append_sample(out, name, &labels[i], ",region", values->regions[r].name,
                          values->regions[r].figure[figure]);
    }
}

/* Unless it has one above, a metric's name is its key, with Prometheus' unit and suffix. */
static void append_figure(struct bytes *out, const struct scrape_page *page,
                          const struct bytes *labels, size_t figure)
{
    static const char *const units[] = {
        [UNIT_COUNT] = "",      [UNIT_BYTES] = "_bytes",     [UNIT_KB] = "_bytes",
        [UNIT_NS] = "_seconds", [UNIT_PERCENT] = "_percent", [UNIT_W] = "_watts"};
    char derived[128];
    const char *name = figures[figure].name, *help = figures[figure].help;
    if (!name) {
        const struct usage_metric *metric = &usage_metrics[figure - SCRAPE_METRICS];
        const char *end = strrchr(metric->key, metric->unit == UNIT_COUNT ? '\0' : '_');
        snprintf(derived, sizeof derived, "%.*s%s%s", (int)(end - metric->key), metric->key,
                 units[metric->unit], metric->kind == METRIC_TOTAL ? "_total" : "");
        name = derived;
        help = metric->title;
    }
    append_heading(out, name, help);
    for (size_t i = 0; i < page->count; i++)
        append_sample(out, name, &labels[i], NULL, NULL, page->jobs[i].figure[figure]);
}

static void append_jobs(struct bytes *out, const struct scrape_page *page)
{
    struct bytes *labels = alloc_zeroed(page->count, sizeof *labels);
    for (size_t i = 0; i < page->count; i++) {
        append_label(&labels[i], "{job_name", page->jobs[i].name);
        append_label(&labels[i], ",job_key", page->jobs[i].key);
        append_label(&labels[i], ",user", page->jobs[i].user);
        if (page->jobs[i].shares_key)
            append_format(&labels[i], ",job_id=\"%" PRIu64 "\"", page->jobs[i].id);
    }
    for (size_t figure = 0; figure < SCRAPE_FIGURES; figure++)
        append_figure(out, page, labels, figure);
    append_heading(out, "job_state", "1, for the state that the job is in");
    for (size_t i = 0; i < page->count; i++)
        append_sample(out, "job_state", &labels[i], ",state", state_name(page->jobs[i].state), 1);
    append_heading(out, "findings", "1, for each kind of finding that the job has");
    for (size_t i = 0; i < page->count; i++)
        for (uint64_t left = page->jobs[i].findings; left;)
            append_sample(out, "findings", &labels[i], ",kind", finding_kind_name(take_bit(&left)),
                          1);
    for (size_t figure = 0; figure < SCRAPE_REGION_FIGURES; figure++)
        append_regions(out, page, labels, figure);
    for (size_t i = 0; i < page->count; i++)
        bytes_free(&labels[i]);
    free(labels);
}

static void append_single(struct bytes *out, const char *name, const char *help, uint64_t value)
{
    append_heading(out, name, help);
    append_format(out, "millimon_%s %" PRIu64 "\n", name, value);
}

static void append_loss(struct bytes *out, const char *kind, uint64_t count)
{
    append_format(out, "millimon_losses_total{kind=\"%s\"} %.15g\n", kind, (double)count);
}

static void append_daemon(struct bytes *out, const struct question *question, size_t omitted)
{
    const struct counters *counters = &question->model->counters;
    struct store_status store = store_status(question->store);
    append_heading(out, "build_info", "1, for the daemon's version");
    append_text(out, "millimon_build_info{version=\"" MILLIMON_VERSION_STRING "\"} 1\n");
    append_single(out, "store_ok", "0 while the history cannot be written", !store.error);
    append_single(out, "store_size_bytes", "The size of the history", store.size_bytes);
    append_single(out, "jobs_omitted", "Jobs left out of this page by its limit", omitted);
    append_heading(out, "losses_total",
                   "What the daemon refused or lost, by the counters of /status");
    for (enum loss kind = 0; kind < LOSS_KINDS; kind++)
        append_loss(out, loss_kinds[kind].name, counters->losses[kind]);
#define APPEND_COUNTER(name, counted) append_loss(out, #name, counters->name);
    COUNTERS(COUNTER_SKIP, APPEND_COUNTER)
}

/* A page that is too long holds fewer jobs. A refusal would let one user's labels hide them all. */
int answer_metrics(const struct question *question, struct reply *reply)
{
    struct bytes *out = &reply->body;
    struct scrape_page page;
    scrape_page_build(&page, question->model, question->view, question->now_ms);
    for (;; out->size = 0) {
        append_jobs(out, &page);
        append_daemon(out, question, page.omitted);
        if (out->size <= question->max_bytes || page.count == 0)
            break;
        scrape_page_cut(&page, page.count * question->max_bytes / out->size * 15 / 16);
    }
    scrape_page_free(&page);
    return reply_body(reply, TYPE_METRICS);
}
