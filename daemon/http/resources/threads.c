/* /threads */
#include <errno.h>
#include <stdlib.h>

#include "daemon/http/resources/bins.h"
#include "daemon/http/resources/fields.h"

enum { DEFAULT_POINTS = 200 };

struct listing {
    const struct question *question;
    struct summary plan;
    size_t count;
    struct bytes text;
};

typedef void thread_visitor(struct listing *listing, const struct stream *stream,
                            const struct thread *thread);

static void visit_threads(struct listing *listing, thread_visitor *visit)
{
    const struct job *job = listing->question->job;
    for (size_t p = 0; p < job->process_count; p++) {
        const struct process *process = job->processes[p];
        if (!question_covers(listing->question, process))
            continue;
        for (size_t s = 0; s < process->stream_count; s++) {
            const struct stream *stream = process->streams[s];
            for (size_t t = 0; t < stream->thread_count; t++) {
                if (stream->threads[t].name || stream->threads[t].busy)
                    visit(listing, stream, &stream->threads[t]);
            }
        }
    }
}

static void count_thread(struct listing *listing, const struct stream *stream,
                         const struct thread *thread)
{
    (void)stream;
    (void)thread;
    listing->count++;
}

static void list_thread(struct listing *listing, const struct stream *stream,
                        const struct thread *thread)
{
    if (listing->text.size > listing->question->max_bytes)
        return;
    const struct process *process = stream->process;
    /* An exec leaves the stacks of earlier streams behind. */
    bool current = stream == process->streams[process->stream_count - 1];
    struct bin *bins = bins_read(thread->busy, &listing->plan);
    cJSON *object = json_object();
    set_process(object, process);
    json_set(object, "thread", json_unsigned(thread->tid));
    json_set(object, "name", json_text(thread->name));
    json_set(object, "alive", json_bool(thread->alive && process->life.state == STATE_RUNNING));
    json_set(object, "open_regions", current ? stack_json(stream, thread) : json_array());
    json_set(object, "values",
             bins_json(bins, listing->plan.count, listing->question->query->format));
    json_list_push(&listing->text, object);
    free(bins);
}

int answer_threads(const struct question *question, struct reply *reply)
{
    struct summary_request request = bins_request(question->query);
    if (request.points == 0)
        request.points = DEFAULT_POINTS;
    struct listing listing = {.question = question};
    job_refresh(question->job, REFRESH_TOTALS);
    summary_plan_threads(question->job, question->process, &request, &listing.plan);

    visit_threads(&listing, count_thread);
    if (listing.count * listing.plan.count * BIN_LEAST_BYTES > question->max_bytes)
        return -EMSGSIZE;
    visit_threads(&listing, list_thread);
    if (listing.text.size > question->max_bytes)
        return json_list_abandon(&listing.text);

    cJSON *object = json_object();
    json_set(object, "format", json_text(bins_format_name(question->query->format)));
    json_set(object, "start_ms", json_signed(listing.plan.start_ms));
    json_set(object, "next_ms", json_signed(listing.plan.next_ms));
    json_set(object, "bin_ms", json_signed(listing.plan.bin_ms));
    json_set(object, "threads", json_list_finish(&listing.text));
    return reply_json(reply, object);
}
