/* /summary, and each message of /stream. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/decimal.h"
#include "daemon/http/routes/bins.h"
#include "daemon/http/routes/fields.h"

enum { CSV_ROW_LEAST_BYTES = sizeof "1000000000000,", HEAD_BYTES = 256, POLL_MOST_BINS = 2048 };

static struct summary plan_of(const struct question *question)
{
    struct summary_request request = bins_request(question->query);
    struct summary plan;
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
    struct summary plan = plan_of(question);
    if (query->encoding == ENCODING_CSV && plan.count * CSV_ROW_LEAST_BYTES > question->max_bytes)
        return -EMSGSIZE;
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
        /* A job that has no data yet has not shown which source it will have. */
        .source = plan.series ? plan.source : query->source,
    };
    return 0;
}
