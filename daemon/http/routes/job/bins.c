/* The routes that serve bins: /summary, each message of /stream, and /threads. NULL bins have no
 * data. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/decimal.h"
#include "daemon/http/routes/fields.h"
#include "daemon/http/routes/job/region_views.h"
#include "daemon/model/jobs/queries/summary.h"
#include "daemon/model/jobs/recording/watermark.h"

enum { UCHAR_NO_DATA = 255, HEAD_BYTES = 256, POLL_MOST_BINS = 2048, THREADS_DEFAULT_POINTS = 200 };

/* No value takes less in text, with what separates it from the next. */
enum { BIN_LEAST_BYTES = 2, CSV_ROW_LEAST_BYTES = sizeof "1000000000000," };

static struct summary_request bins_request(const struct query *query)
{
    return (struct summary_request){
        .since_ms = query->since_ms,
        .until_ms = query->until_ms,
        .bin_ms = (int64_t)query->bin_ms,
        .points = query->points,
        .source = query->source,
        .by_region = query_has(query, PARAMETER_BY),
    };
}

/* The plan's bins of a series, for the caller to free; NULL without a series. */
static struct bin *bins_read(const struct series *series, const struct summary *plan)
{
    if (!series)
        return NULL;
    struct bin *bins = alloc_resize(NULL, plan->count + 1, sizeof *bins);
    if (plan->count > 0)
        series_read(series, plan->start_ms, plan->bin_ms, plan->count, bins);
    return bins;
}

static const char *bins_format_name(unsigned format)
{
    return format == FORMAT_UCHAR ? "uchar" : "double";
}

static inline uint8_t uchar_at(const struct bin *bins, size_t index)
{
    return bins ? bin_uchar(bins[index]) : UCHAR_NO_DATA;
}

static void bins_append_json(struct bytes *out, const struct bin *bins, size_t count,
                             unsigned format)
{
    char *start = (char *)bytes_reserve(out, (count + 1) * DECIMAL_MAX_BYTES);
    char *at = start;
    *at++ = '[';
    bool has_seconds = bins && format != FORMAT_UCHAR;
    for (size_t i = 0; i < count; i++) {
        if (has_seconds)
            at = decimal_seconds(at, bins[i].busy_ns);
        else if (format == FORMAT_UCHAR)
            at = decimal_unsigned(at, uchar_at(bins, i));
        else
            at = stpcpy(at, "null");
        *at++ = ',';
    }
    at -= count > 0;
    *at++ = ']';
    out->size += (size_t)(at - start);
}

static void bins_append_csv(struct bytes *out, const struct bin *bins, const struct summary *plan,
                            unsigned format)
{
    append_text(out, format == FORMAT_UCHAR ? "time_ms,utilization\n" : "time_ms,busy_s\n");
    for (size_t i = 0; i < plan->count; i++) {
        char *start = (char *)bytes_reserve(out, 2 * DECIMAL_MAX_BYTES);
        char *at = decimal_signed(start, plan->start_ms + (int64_t)i * plan->bin_ms);
        *at++ = ',';
        if (format == FORMAT_UCHAR)
            at = decimal_unsigned(at, uchar_at(bins, i));
        else if (bins)
            at = decimal_seconds(at, bins[i].busy_ns);
        *at++ = '\n';
        out->size += (size_t)(at - start);
    }
}

/* Two divisions at once cost no more than one. Returns how many bins it wrote. */
static size_t write_pairs(uint8_t *at, const struct bin *bins, size_t count)
{
    typedef double pair __attribute__((vector_size(2 * sizeof(double))));
    size_t i = 0;
    /* A signed number converts faster, and only a sum that has wrapped does not fit in one. */
    for (; i + 1 < count && (bins[i].busy_ns | bins[i + 1].busy_ns) <= INT64_MAX; i += 2) {
        pair busy_ns = {(double)(int64_t)bins[i].busy_ns, (double)(int64_t)bins[i + 1].busy_ns};
        pair busy_s = busy_ns / (double)NS_PER_S;
        memcpy(at + i * sizeof(double), &busy_s, sizeof busy_s);
    }
    return i;
}

static void bins_append_raw(struct bytes *out, const struct bin *bins, size_t count,
                            unsigned format)
{
    size_t size = count * (format == FORMAT_UCHAR ? 1 : sizeof(double));
    uint8_t *at = bytes_reserve(out, size + 1);
    size_t done = bins && format != FORMAT_UCHAR ? write_pairs(at, bins, count) : 0;
    for (size_t i = done; i < count; i++) {
        if (format == FORMAT_UCHAR) {
            at[i] = uchar_at(bins, i);
        } else {
            double busy_s = bins ? (double)bins[i].busy_ns / NS_PER_S : NAN;
            memcpy(at + i * sizeof busy_s, &busy_s, sizeof busy_s);
        }
    }
    out->size += size;
}

static struct summary plan_of(const struct question *question)
{
    struct summary_request request = bins_request(question->query);
    struct summary plan;
    if (question->job == question->model->all)
        request.first_ms = question->view.first_ms;
    if (question->job) {
        summary_plan(question->job, question->process, &request, question->now_ms, &plan);
        return plan;
    }
    /* The caller has no job yet. One that starts now has bins from a little before. */
    int64_t start_ms =
        request.since_ms == SUMMARY_UNSET ? question->now_ms - MODEL_PATIENCE_MS : request.since_ms;
    return (struct summary){
        .start_ms = start_ms,
        .next_ms = start_ms,
        .bin_ms = max_i64(request.bin_ms, 1),
        .source = request.source == SOURCE_AUTO ? SOURCE_REGIONS : request.source,
    };
}

/* How the cpu source is measured, or NULL. A sum is as coarse as its coarsest part. */
static const char *method_of(const struct question *question, const struct summary *plan)
{
    const struct job *job = question->job;
    if (!job || plan->source == SOURCE_REGIONS)
        return NULL;
    if (job != question->model->all)
        return diagnostics_get(&job->diagnostics, NOTICE_CPU_METHOD);
    if (question->model->by_polling > 0)
        return "polling";
    return question->model->by_switches > 0 ? "switches" : NULL;
}

static void append_member(struct bytes *out, const char *start, int64_t value)
{
    append_text(out, start);
    append_signed(out, value);
}

/* Straight to text: for a poller's few bins, a tree would cost more than the rest of the route. */
static void append_json(struct bytes *out, const struct question *question,
                        const struct summary *plan, uint64_t threads, const struct bin *bins)
{
    bytes_reserve(out, HEAD_BYTES + (plan->count + 1) * DECIMAL_MAX_BYTES);
    append_text(out, "{\"format\":\"");
    append_text(out, bins_format_name(question->query->format));
    append_text(out, "\",\"source\":\"");
    append_text(out, source_names[plan->source]);
    append_text(out, "\"");
    if (plan->source != SOURCE_REGIONS) {
        append_text(out, ",\"method\":");
        json_print(out, json_text(method_of(question, plan)));
    }
    append_member(out, ",\"start_ms\":", plan->start_ms);
    append_member(out, ",\"next_ms\":", plan->next_ms);
    append_member(out, ",\"now_ms\":", question->now_ms);
    append_member(out, ",\"bin_ms\":", plan->bin_ms);
    append_text(out, ",\"threads\":");
    append_unsigned(out, threads);
    char late_s[DECIMAL_MAX_BYTES];
    *decimal_seconds(late_s, plan->late_ns) = '\0';
    append_text(out, ",\"late_s\":");
    append_text(out, late_s);
    append_text(out, plan->ended ? ",\"ended\":true,\"values\":" : ",\"ended\":false,\"values\":");
    bins_append_json(out, bins, plan->count, question->query->format);
    if (query_has(question->query, PARAMETER_BY))
        append_region_bins(out, question, plan, bins);
    append_text(out, "}\n");
}

static void number_header(struct reply *reply, const char *name, int64_t value)
{
    char text[DECIMAL_MAX_BYTES];
    *decimal_signed(text, value) = '\0';
    reply_header(reply, name, text);
}

static void describe_in_headers(const struct question *question, const struct summary *plan,
                                uint64_t threads, struct reply *reply)
{
    char late_s[DECIMAL_MAX_BYTES];
    *decimal_seconds(late_s, plan->late_ns) = '\0';
    bytes_reserve(&reply->headers, HEAD_BYTES);
    reply_header(reply, "Millimon-Format", bins_format_name(question->query->format));
    reply_header(reply, "Millimon-Source", source_names[plan->source]);
    const char *method = method_of(question, plan);
    if (method) /* a client's text stays out of headers */
        reply_header(reply, "Millimon-Method",
                     strcmp(method, "switches") == 0 ? "switches" : "polling");
    number_header(reply, "Millimon-Start-Ms", plan->start_ms);
    number_header(reply, "Millimon-Next-Ms", plan->next_ms);
    number_header(reply, "Millimon-Now-Ms", question->now_ms);
    number_header(reply, "Millimon-Bin-Ms", plan->bin_ms);
    number_header(reply, "Millimon-Threads", (int64_t)threads);
    reply_header(reply, "Millimon-Late-S", late_s);
    reply_header(reply, "Millimon-Ended", plan->ended ? "true" : "false");
}

int answer_summary(const struct question *question, struct reply *reply)
{
    const struct query *query = question->query;
    if (query_has(query, PARAMETER_BY) &&
        (query->encoding != ENCODING_JSON || query->source == SOURCE_CPU))
        return reply_error(reply, STATUS_BAD_REQUEST,
                           "by=region needs encoding=json, and a source other than cpu");
    struct summary plan = plan_of(question);
    if (query->encoding == ENCODING_CSV && plan.count * CSV_ROW_LEAST_BYTES > question->max_bytes)
        return -EMSGSIZE;
    bool has_regions = question->job && query_has(query, PARAMETER_BY);
    if (summary_require(&plan, has_regions ? summary_region_bins(question->job, question->process)
                                           : NULL) != 0)
        return -EAGAIN;
    struct bin few[POLL_MOST_BINS]; /* spares a poll the search for a large block */
    struct bin *bins = few;
    if (plan.series && plan.count > 0 && plan.count < POLL_MOST_BINS)
        series_read(plan.series, plan.start_ms, plan.bin_ms, plan.count, few);
    else
        bins = bins_read(plan.series, &plan);
    uint64_t threads = bins ? summary_threads(&plan, bins) : 0;
    if (query->encoding == ENCODING_JSON) {
        append_json(&reply->body, question, &plan, threads, bins);
        reply_body(reply, TYPE_JSON);
    } else {
        describe_in_headers(question, &plan, threads, reply);
        if (query->encoding == ENCODING_CSV)
            bins_append_csv(&reply->body, bins, &plan, query->format);
        else
            bins_append_raw(&reply->body, bins, plan.count, query->format);
        reply_body(reply, query->encoding == ENCODING_CSV ? TYPE_CSV : TYPE_RAW);
    }
    if (bins != few)
        free(bins);
    bool past_until = query->until_ms != SUMMARY_UNSET &&
                      max_i64(plan.next_ms, query->since_ms) >= query->until_ms;
    reply->progress = (struct progress){
        .has_bins = plan.count > 0,
        .finished = plan.ended || past_until,
        .next_ms = plan.next_ms,
        .bin_ms = plan.bin_ms,
    };
    return 0;
}

static cJSON *shares_json(const struct row *row)
{
    struct bytes list = {0};
    for (size_t i = 0; row->thread && i < row->stream->region_count; i++) {
        const struct region_share *share = region_find_share(
            &row->stream->regions[i], (size_t)(row->thread - row->stream->threads));
        if (!share)
            continue;
        cJSON *object = json_object();
        json_set(object, "name", json_text(stream_region_name(row->stream, i)));
        json_set(object, "count", json_unsigned(share->count));
        json_set(object, "self_s", json_seconds(share->self_ns));
        json_set(object, "max_s", json_seconds(share->max_ns));
        if (share->idle_ns)
            json_set(object, "idle_s", json_seconds(share->idle_ns));
        json_list_push(&list, object);
    }
    return json_list_finish(&list);
}

static cJSON *row_json(const struct row *row, const struct summary *plan,
                       const struct question *question)
{
    const struct process *process = row->process;
    const struct thread *thread = row->thread;
    bool has_stack = thread && row->stream == process_own_stream(process);
    struct bin *bins = bins_read(row->busy, plan);
    struct bytes values = {0};
    bins_append_json(&values, bins, plan->count, question->query->format);
    cJSON *object = json_object();
    set_process(object, process);
    json_set(object, "thread", thread ? json_unsigned(thread->tid) : json_null());
    json_set(object, "name", json_text(thread ? thread->name : process->name));
    json_set(object, "alive",
             json_bool((!thread || thread->alive) && process->life.state == STATE_RUNNING));
    json_set(object, "open_regions", has_stack ? stack_json(row->stream, thread) : json_array());
    struct bin sum = {0};
    bins_accumulate(&sum, bins, bins ? plan->count : 0);
    json_set(object, "busy_s", json_seconds(sum.busy_ns));
    json_set(object, "values", json_raw(&values));
    if (question->process)
        json_set(object, "regions", shares_json(row));
    free(bins);
    return object;
}

static cJSON *states_json(const struct question *question)
{
    struct bytes list = {0};
    for (size_t p = 0; p < question->job->process_count && list.size <= question->max_bytes; p++) {
        job_give_way(question->job);
        const struct process *process = question->job->processes[p];
        for (size_t i = 0; i < process->tasks.count && question_covers(question, process); i++) {
            cJSON *object = json_object();
            set_process(object, process);
            set_task(object, process, &process->tasks.list[i]);
            json_list_push(&list, object);
        }
    }
    return json_list_finish(&list);
}

int answer_threads(const struct question *question, struct reply *reply)
{
    struct summary_request request = bins_request(question->query);
    if (request.points == 0)
        request.points = THREADS_DEFAULT_POINTS;
    job_refresh(question->job, question->process ? REFRESH_HISTOGRAMS : REFRESH_TOTALS);
    size_t count = 0;
    struct row *rows = summary_rows(question->job, question->process, &count);
    struct summary plan;
    summary_plan_threads(question->job, question->process, rows, count, &request, &plan);

    int error = count * plan.count * BIN_LEAST_BYTES > question->max_bytes ? -EMSGSIZE : 0;
    for (size_t i = 0; error != -EMSGSIZE && i < count; i++)
        if (series_require(rows[i].busy, plan.start_ms, plan.bin_ms, plan.count) != 0)
            error = -EAGAIN;
    for (size_t i = 0; !error && i < count; i++) {
        job_give_way(question->job);
        json_list_push(&reply->body, row_json(&rows[i], &plan, question));
        error = reply->body.size > question->max_bytes ? -EMSGSIZE : 0;
    }
    free(rows);
    if (error)
        return error;

    cJSON *object = json_object();
    json_set(object, "format", json_text(bins_format_name(question->query->format)));
    json_set(object, "start_ms", json_signed(plan.start_ms));
    json_set(object, "next_ms", json_signed(plan.next_ms));
    json_set(object, "bin_ms", json_signed(plan.bin_ms));
    json_set(object, "threads", reply_list(reply));
    json_set(object, "states", states_json(question));
    return reply_json(reply, object);
}
