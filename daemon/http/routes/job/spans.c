/* /spans */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "common/decimal.h"
#include "daemon/http/routes/fields.h"
#include "daemon/model/jobs/recording/watermark.h"

static int oldest_first(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns)
                                      : COMPARE(a->depth, b->depth);
}

static cJSON *spans_json(const struct stream *stream, const struct spans *spans, bool are_open)
{
    struct bytes list = {0};
    for (const struct span *span = spans->list; span && span < spans->list + spans->count; span++) {
        if (span->is_open != are_open)
            continue;
        int64_t start_ns = max_i64(span->start_ns, 0);
        json_list_next(&list);
        append_text(&list, "{\"name\":");
        json_print(&list, json_text(stream_region_name(stream, span->region)));
        append_format(&list, ",\"depth\":%u,\"start_ms\":%" PRId64 ".%06" PRId64 ",\"duration_s\":",
                      span->depth, start_ns / NS_PER_MS, start_ns % NS_PER_MS);
        append_seconds(&list, (int64_t)(span->duration_ns & INT64_MAX));
        append_text(&list, "}");
    }
    return json_list_finish(&list);
}

static void list_thread(const struct question *question, const struct stream *stream, size_t index,
                        struct bytes *list)
{
    const struct thread *thread = &stream->threads[index];
    const struct query *query = question->query;
    if (query_has(query, PARAMETER_THREAD) && thread->tid != query->thread)
        return;
    struct spans spans = stream_spans(stream, index);
    spans_trim(&spans, query->limit ? query->limit : SPANS_KEPT);
    if (spans.count > 0) {
        qsort(spans.list, spans.count, sizeof *spans.list, oldest_first);
        cJSON *object = json_object();
        set_process(object, stream->process);
        json_set(object, "thread", json_unsigned(thread->tid));
        json_set(object, "name", json_text(thread->name));
        json_set(object, "spans", spans_json(stream, &spans, false));
        json_set(object, "open", spans_json(stream, &spans, true));
        json_list_push(list, object);
    }
    free(spans.list);
}

int answer_spans(const struct question *question, struct reply *reply)
{
    struct job *job = question->job;
    job_refresh(job, REFRESH_TOTALS);
    for (size_t p = 0; p < job->process_count; p++) {
        job_give_way(job);
        const struct process *process = job->processes[p];
        for (size_t s = 0; s < process->stream_count && question_covers(question, process); s++) {
            for (size_t t = 0; t < process->streams[s]->thread_count; t++) {
                list_thread(question, process->streams[s], t, &reply->body);
                if (reply->body.size > question->max_bytes)
                    return -EMSGSIZE;
            }
        }
    }
    cJSON *object = json_object();
    json_set(object, "threads", reply_list(reply));
    return reply_json(reply, object);
}
