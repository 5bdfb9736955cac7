#include "daemon/ccs/handlers.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "daemon/model/jobs/summary.h"

#define DOUBLES_HANDLER "CkPerfSummaryCcsClientCB"
#define EMPTY_DOUBLE (-13.37)

enum {
    EMPTY_UCHAR = 255,
    BACKLOG_MS = 60000, /* for as long as bins are 1 ms wide */
    RECENT_MS = 1000,
};

/* The bins of all jobs since then. A reply cannot state a width, so wider ones are skipped. */
static struct bin *read_since(struct model *model, int64_t since_ms, int64_t now_ms,
                              struct summary *plan)
{
    const struct series *series = model->all->busy[SOURCE_AUTO];
    int64_t finer_ms = 0;
    while (series && series_width_ms(series, since_ms, &finer_ms) > 1 && finer_ms < INT64_MAX)
        since_ms = finer_ms;
    struct summary_request request = {
        .since_ms = since_ms, .until_ms = SUMMARY_UNSET, .source = SOURCE_AUTO};
    summary_plan(model->all, NULL, &request, now_ms, plan);
    struct bin *bins = alloc_resize(NULL, plan->count + 1, sizeof *bins);
    if (plan->count > 0)
        series_read(plan->series, plan->start_ms, plan->bin_ms, plan->count, bins);
    return bins;
}

static struct bin *drain(struct handlers *handlers, int64_t now_ms, size_t *count)
{
    struct summary plan;
    int64_t since_ms = max_i64(handlers->drained_ms, now_ms - BACKLOG_MS);
    struct bin *bins = read_since(handlers->model, since_ms, now_ms, &plan);
    if (plan.count > 0)
        handlers->drained_ms = plan.next_ms;
    *count = plan.count;
    return bins;
}

/* One node, with a processor for each thread that was lately alive. */
static void answer_info(struct handlers *handlers, int64_t now_ms, struct bytes *out)
{
    struct summary plan;
    struct bin *bins = read_since(handlers->model, now_ms - RECENT_MS, now_ms, &plan);
    int64_t threads = (int64_t)summary_threads(&plan, bins);
    uint32_t words[] = {htonl(1), htonl((uint32_t)clamp_i64(threads, 1, INT32_MAX))};
    bytes_append(out, words, sizeof words);
    free(bins);
}

static void answer_doubles(struct handlers *handlers, int64_t now_ms, struct bytes *out)
{
    size_t count = 0;
    struct bin *bins = drain(handlers, now_ms, &count);
    for (size_t i = 0; i < count; i++)
        bytes_append(out, &(double){(double)bins[i].busy_ns / NS_PER_S}, sizeof(double));
    if (count == 0)
        bytes_append(out, &(double){EMPTY_DOUBLE}, sizeof(double));
    free(bins);
}

/* A bin with no thread is 0 here, since Projections would plot HTTP's 255 as 127.5%. */
static void answer_uchars(struct handlers *handlers, int64_t now_ms, struct bytes *out)
{
    size_t count = 0;
    struct bin *bins = drain(handlers, now_ms, &count);
    for (size_t i = 0; i < count; i++)
        bytes_append(out, &(uint8_t){bins[i].alive_ns ? bin_uchar(bins[i]) : 0}, 1);
    if (count == 0)
        bytes_append(out, &(uint8_t){EMPTY_UCHAR}, 1);
    free(bins);
}

bool handlers_answer(struct handlers *handlers, const char *name, int64_t now_ms, struct bytes *out)
{
    if (strcmp(name, "ccs_getinfo") == 0)
        answer_info(handlers, now_ms, out);
    else if (strcmp(name, DOUBLES_HANDLER) == 0)
        answer_doubles(handlers, now_ms, out);
    else if (strcmp(name, DOUBLES_HANDLER " uchar") == 0)
        answer_uchars(handlers, now_ms, out);
    else
        return false;
    return true;
}
