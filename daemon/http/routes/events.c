/* /events and /events/N */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "common/csv.h"
#include "common/decimal.h"
#include "daemon/http/routes/fields.h"
#include "daemon/model/jobs/watermark.h"

enum {
    DEFAULT_LIMIT = 1000,
    /* No event takes less. */
    JSON_EVENT_LEAST_BYTES = 100,
    CSV_EVENT_LEAST_BYTES = 10,
};

static const unsigned columns[EVENT_FIRST_STAT] = {
    EVENT_TIME_MS, EVENT_CPU_NS, EVENT_WALL_NS, EVENT_VMEM_KB,
    EVENT_RSS_KB,  EVENT_PSS_KB, EVENT_SWAP_KB,
};

/* Writes events straight to text: a reply may hold hundreds of thousands. */
struct writer {
    struct bytes text;
    size_t max_bytes; /* it stops once past this */
    size_t stat_count;
    struct bytes stat_keys[FRAME_MAX_STATS]; /* as JSON strings */
};

static void writer_init(struct writer *writer, const struct process *process, size_t max_bytes)
{
    *writer = (struct writer){.max_bytes = max_bytes, .stat_count = process->stat_count};
    for (size_t i = 0; i < writer->stat_count; i++)
        json_print(&writer->stat_keys[i], json_text(process->stat_names[i]));
}

static void writer_free(struct writer *writer)
{
    bytes_free(&writer->text);
    for (size_t i = 0; i < writer->stat_count; i++)
        bytes_free(&writer->stat_keys[i]);
}

static void append_field(struct bytes *out, const struct event *event, unsigned field,
                         const char *absent)
{
    if (!event_has(event, field))
        append_text(out, absent);
    else if (field == EVENT_CPU_NS || field == EVENT_WALL_NS)
        append_seconds(out, event->value[field]);
    else
        append_signed(out, event->value[field]);
}

static void write_object(struct writer *writer, const struct event *event)
{
    struct bytes *out = &writer->text;
    append_text(out, "{\"event\":");
    append_unsigned(out, event->number);
    for (size_t i = 0; i < EVENT_FIRST_STAT; i++) {
        append_text(out, ",\"");
        append_text(out, event_keys[columns[i]]);
        append_text(out, "\":");
        append_field(out, event, columns[i], "null");
    }
    append_text(out, ",\"stats\":{");
    const char *separator = "";
    for (unsigned i = 0; i < writer->stat_count; i++) {
        if (!event_has(event, EVENT_FIRST_STAT + i))
            continue;
        append_text(out, separator);
        bytes_append(out, writer->stat_keys[i].data, writer->stat_keys[i].size);
        append_text(out, ":");
        append_signed(out, event->value[EVENT_FIRST_STAT + i]);
        separator = ",";
    }
    append_text(out, "}}");
}

static void visit_as_json(void *context, const struct event *event)
{
    struct writer *writer = context;
    if (writer->text.size > writer->max_bytes)
        return;
    json_list_next(&writer->text);
    write_object(writer, event);
}

static void write_csv_heading(struct bytes *out, const struct process *process)
{
    append_text(out, "event");
    for (size_t i = 0; i < EVENT_FIRST_STAT; i++) {
        append_text(out, ",");
        append_text(out, event_keys[columns[i]]);
    }
    for (size_t i = 0; i < process->stat_count; i++) {
        char *key = stat_key(process->stat_names[i]);
        append_text(out, ",");
        csv_append_text(out, key);
        free(key);
    }
    append_text(out, "\n");
}

static void visit_as_csv(void *context, const struct event *event)
{
    struct writer *writer = context;
    struct bytes *out = &writer->text;
    if (out->size > writer->max_bytes)
        return;
    append_unsigned(out, event->number);
    for (unsigned i = 0; i < EVENT_FIRST_STAT + writer->stat_count; i++) {
        append_text(out, ",");
        append_field(out, event, i < EVENT_FIRST_STAT ? columns[i] : i, "");
    }
    append_text(out, "\n");
}

/* The process that was picked, else the first with events, else the first. NULL if none. */
static struct process *subject_of(const struct question *question)
{
    const struct job *job = question->job;
    if (question->process)
        return question->process;
    for (size_t i = 0; i < job->process_count; i++) {
        if (process_has_events(job->processes[i]))
            return job->processes[i];
    }
    return job->process_count > 0 ? job->processes[0] : NULL;
}

/* How many events a list is sure to hold, judged without bringing any from the store. */
static uint64_t least_listed(const struct events *events, const struct query *query, uint64_t limit)
{
    uint64_t count = 0;
    for (size_t i = events->thinned_chunks; i < events->chunk_count && count < limit; i++) {
        const struct chunk *chunk = events->chunks[i];
        if (chunk->first >= query->from && chunk->last <= query->to)
            count += chunk->count;
    }
    return count < limit ? count : limit;
}

/* Returns 1 and sets *next if more follow, 0 if not, or an error for the route to return. */
static int write_events(struct writer *writer, struct events *events, const struct query *query,
                        uint64_t *next)
{
    bool csv = query->encoding == ENCODING_CSV;
    struct event_range range = {query->from, query->to, csv ? visit_as_csv : visit_as_json, writer};
    uint64_t limit = query->limit;
    int result;
    if (query->points > 0) {
        result = events_outline(events, &range,
                                limit > 0 && limit < query->points ? limit : query->points);
    } else {
        limit = limit > 0 ? limit : DEFAULT_LIMIT;
        uint64_t fitting =
            writer->max_bytes / (csv ? CSV_EVENT_LEAST_BYTES : JSON_EVENT_LEAST_BYTES);
        if (limit > fitting && least_listed(events, query, limit) > fitting)
            return -EMSGSIZE;
        result = events_list(events, &range, limit, next);
    }
    return result >= 0 && writer->text.size > writer->max_bytes ? -EMSGSIZE : result;
}

/* `next` is NULL at the end. */
static void reply_as_json(struct reply *reply, const struct process *process, struct bytes *list,
                          const uint64_t *next)
{
    cJSON *object = json_object();
    set_process(object, process);
    json_set(object, "count", json_unsigned(events_count(&process->events)));
    json_set(object, "dropped", json_unsigned(process->events.dropped));
    json_set(object, "thinned", json_unsigned(process->events.thinned));
    json_set(object, "next", next ? json_unsigned(*next) : json_null());
    json_set(object, "events", json_list_finish(list));
    reply_json(reply, object);
}

static void reply_as_csv(struct reply *reply, struct bytes *table, const uint64_t *next)
{
    if (next) {
        char text[DECIMAL_MAX_BYTES];
        *decimal_unsigned(text, *next) = '\0';
        reply_header(reply, "Millimon-Next", text);
    }
    reply->body = *table;
    *table = (struct bytes){0};
    reply_body(reply, TYPE_CSV);
}

int answer_events(const struct question *question, struct reply *reply)
{
    job_refresh(question->job, REFRESH_TOTALS);
    struct process *process = subject_of(question);
    if (!process)
        return reply_error(reply, STATUS_NOT_FOUND, "the job has no process");
    bool csv = question->query->encoding == ENCODING_CSV;
    struct writer writer;
    writer_init(&writer, process, question->max_bytes);
    if (csv)
        write_csv_heading(&writer.text, process);
    uint64_t next = 0;
    int result = write_events(&writer, &process->events, question->query, &next);
    if (result >= 0 && csv)
        reply_as_csv(reply, &writer.text, result ? &next : NULL);
    else if (result >= 0)
        reply_as_json(reply, process, &writer.text, result ? &next : NULL);
    writer_free(&writer);
    return result < 0 ? result : 0;
}

int answer_event(const struct question *question, struct reply *reply)
{
    job_refresh(question->job, REFRESH_TOTALS);
    struct process *process = subject_of(question);
    uint64_t number = question->query->number;
    struct event event;
    int error = process ? events_find(&process->events, number, &event) : -ENOENT;
    if (error == -ENOENT)
        return reply_error(reply, STATUS_NOT_FOUND,
                           "there is no event %" PRIu64 "; /events lists those that are kept",
                           number);
    if (error < 0)
        return error;
    struct writer writer;
    writer_init(&writer, process, question->max_bytes);
    write_object(&writer, &event);
    reply_json(reply, json_raw(&writer.text));
    writer_free(&writer);
    return 0;
}
