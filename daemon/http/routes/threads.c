/* /threads */
#include <errno.h>
#include <stdlib.h>

#include "daemon/http/routes/bins.h"
#include "daemon/http/routes/fields.h"
#include "daemon/model/jobs/watermark.h"

enum { DEFAULT_POINTS = 200 };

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
    cJSON *object = json_object();
    set_process(object, process);
    json_set(object, "thread", thread ? json_unsigned(thread->tid) : json_null());
    json_set(object, "name", json_text(thread ? thread->name : process->name));
    json_set(object, "alive",
             json_bool((!thread || thread->alive) && process->life.state == STATE_RUNNING));
    json_set(object, "open_regions", has_stack ? stack_json(row->stream, thread) : json_array());
    json_set(object, "values", bins_json(bins, plan->count, question->query->format));
    if (question->process)
        json_set(object, "regions", shares_json(row));
    free(bins);
    return object;
}

int answer_threads(const struct question *question, struct reply *reply)
{
    struct summary_request request = bins_request(question->query);
    if (request.points == 0)
        request.points = DEFAULT_POINTS;
    job_refresh(question->job, question->process ? REFRESH_HISTOGRAMS : REFRESH_TOTALS);
    size_t count = 0;
    struct row *rows = summary_rows(question->job, question->process, &count);
    struct summary plan;
    summary_plan_threads(question->job, question->process, rows, count, &request, &plan);

    struct bytes list = {0};
    bool fits = count * plan.count * BIN_LEAST_BYTES <= question->max_bytes;
    for (size_t i = 0; fits && i < count; i++) {
        json_list_push(&list, row_json(&rows[i], &plan, question));
        fits = list.size <= question->max_bytes;
    }
    free(rows);
    if (!fits)
        return json_list_abandon(&list);

    cJSON *object = json_object();
    json_set(object, "format", json_text(bins_format_name(question->query->format)));
    json_set(object, "start_ms", json_signed(plan.start_ms));
    json_set(object, "next_ms", json_signed(plan.next_ms));
    json_set(object, "bin_ms", json_signed(plan.bin_ms));
    json_set(object, "threads", json_list_finish(&list));
    return reply_json(reply, object);
}
