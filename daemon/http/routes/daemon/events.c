/* /events and /events/N */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/csv.h"
#include "common/decimal.h"
#include "daemon/http/routes/fields.h"
#include "daemon/model/jobs/recording/watermark.h"

enum {
    DEFAULT_LIMIT = 1000,
    /* No event takes less. */
    JSON_EVENT_LEAST_BYTES = 100,
    CSV_EVENT_LEAST_BYTES = 10,
    SLOWEST_DEFAULT_LIMIT = 100,
    SLOWEST_MAX_LIMIT = 10000,
    /* Over more, an outline is made of digests alone, and durations would undo that. */
    OUTLINE_TIMED_CHUNKS = 256,
};

static const unsigned columns[EVENT_FIRST_STAT] = {
    EVENT_TIME_MS, EVENT_CPU_NS, EVENT_WALL_NS, EVENT_VMEM_KB,
    EVENT_RSS_KB,  EVENT_PSS_KB, EVENT_SWAP_KB,
};

/* Writes events straight to text: a reply may hold hundreds of thousands. */
enum { STEP_BYTES = 64 << 10 };

struct writer {
    struct bytes *out;
    size_t max_bytes; /* it stops once past this */
    size_t step_end;  /* and at this size it next gives way */
    size_t stat_count;
    struct bytes stat_keys[FRAME_MAX_STATS]; /* as JSON strings */
    const struct process *process;
    struct duration_cursor *cursor; /* NULL: durations are left out */
    const struct timed *ranked;     /* the one that is being listed by its duration */
};

static bool is_unfinished(const struct process *process, uint64_t number)
{
    for (size_t s = 0; s < process->stream_count; s++)
        for (size_t i = 0; i < process->streams[s]->track_count; i++)
            if (process->streams[s]->tracks[i].is_open &&
                process->streams[s]->tracks[i].number == number)
                return true;
    return false;
}

static int64_t duration_of(const struct writer *writer, uint64_t number)
{
    if (writer->ranked)
        return writer->ranked->duration_ns;
    return writer->cursor && !is_unfinished(writer->process, number)
               ? durations_find(writer->cursor, number)
               : UNMEASURED;
}

static void append_duration(const struct writer *writer, uint64_t number)
{
    const struct durations *durations = &writer->process->durations;
    int64_t duration_ns = duration_of(writer, number);
    append_text(writer->out, duration_ns < 0 ? ",\"duration_s\":null" : ",\"duration_s\":");
    if (duration_ns >= 0)
        append_seconds(writer->out, duration_ns);
    for (const struct slow_event *slow = durations->slowest;
         slow < durations->slowest + durations->slow_count && slow->duration_ns >= duration_ns &&
         duration_ns >= 0;
         slow++) {
        if (slow->number == number && slow->duration_ns == duration_ns) {
            append_text(writer->out, ",\"regions\":");
            json_print(writer->out, slow_paths_json(writer->process->job, slow));
            break;
        }
    }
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

static void visit_as_object(void *context, const struct event *event)
{
    struct writer *writer = context;
    struct bytes *out = writer->out;
    append_text(out, "{\"event\":");
    append_unsigned(out, event->number);
    for (size_t i = 0; i < EVENT_FIRST_STAT; i++) {
        append_text(out, ",\"");
        append_text(out, event_keys[columns[i]]);
        append_text(out, "\":");
        append_field(out, event, columns[i], "null");
    }
    if (writer->cursor)
        append_duration(writer, event->number);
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

/* False once the reply is too long. */
static bool goes_on(struct writer *writer)
{
    if (writer->out->size >= writer->step_end) {
        writer->step_end = writer->out->size + STEP_BYTES;
        job_give_way(writer->process->job);
    }
    return writer->out->size <= writer->max_bytes;
}

static void visit_as_json(void *context, const struct event *event)
{
    struct writer *writer = context;
    if (!goes_on(writer))
        return;
    json_list_next(writer->out);
    visit_as_object(writer, event);
}

/* The first release's readers take every column after its own for a stat, so CSV has durations
 * only when it is asked for an order. */
static bool has_durations(const struct query *query)
{
    return query->encoding != ENCODING_CSV || query_has(query, PARAMETER_ORDER);
}

static void write_csv_heading(struct bytes *out, const struct process *process, bool is_timed)
{
    append_text(out, "event");
    for (size_t i = 0; i < EVENT_FIRST_STAT; i++) {
        append_text(out, ",");
        append_text(out, event_keys[columns[i]]);
    }
    bool is_taken = false; /* the first release gave a stat that heading */
    for (size_t i = 0; i < process->stat_count; i++) {
        char *key = stat_key(process->stat_names[i]);
        is_taken |= strcmp(key, "duration_s") == 0;
        append_text(out, ",");
        csv_append_text(out, key);
        free(key);
    }
    append_text(out, !is_timed ? "\n" : is_taken ? ",event:duration_s\n" : ",duration_s\n");
}

static void visit_as_csv(void *context, const struct event *event)
{
    struct writer *writer = context;
    struct bytes *out = writer->out;
    if (!goes_on(writer))
        return;
    append_unsigned(out, event->number);
    for (unsigned i = 0; i < EVENT_FIRST_STAT + writer->stat_count; i++) {
        append_text(out, ",");
        append_field(out, event, i < EVENT_FIRST_STAT ? columns[i] : i, "");
    }
    int64_t duration_ns = duration_of(writer, event->number);
    append_text(out, writer->cursor ? "," : "");
    if (duration_ns >= 0)
        append_seconds(out, duration_ns);
    append_text(out, "\n");
}

/* The process that was picked, else the first with events, else the first. NULL if none. */
static struct process *subject_of(const struct question *question)
{
    const struct job *job = question->job;
    if (question->process)
        return question->process;
    for (size_t i = 0; i < job->process_count; i++)
        if (process_has_events(job->processes[i]))
            return job->processes[i];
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

/* One whose snapshot has been thinned away still has its number and duration. */
static int list_slowest(struct writer *writer, struct process *process, const struct query *query,
                        event_visitor *visit)
{
    size_t most = query->limit ? query->limit : SLOWEST_DEFAULT_LIMIT;
    struct timed *ranked = alloc_zeroed(most, sizeof *ranked);
    long count = durations_rank(&process->durations, query->from, query->to, ranked, most);
    int status = count < 0 ? (int)count : 0;
    for (writer->ranked = ranked; writer->ranked < ranked + (count < 0 ? 0 : count);
         writer->ranked++) {
        struct event_range one = {writer->ranked->number, writer->ranked->number, visit, writer};
        size_t size = writer->out->size;
        if (events_list(&process->events, &one, 1, &(uint64_t){0}) < 0)
            status = -EAGAIN;
        else if (writer->out->size == size)
            visit(writer, &(struct event){.number = one.from});
    }
    free(ranked);
    return status;
}

/* Returns 1 and sets *next if more follow, 0 if not, or an error for the route to return. */
static int write_events(struct writer writer, struct process *process, const struct query *query,
                        event_visitor *visit, uint64_t *next)
{
    struct events *events = &process->events;
    uint64_t limit = query->limit ? query->limit : query->points ? query->points : DEFAULT_LIMIT;
    uint64_t fitting =
        writer.max_bytes / (visit == visit_as_csv ? CSV_EVENT_LEAST_BYTES : JSON_EVENT_LEAST_BYTES);
    if (!query->points && limit > fitting && least_listed(events, query, limit) > fitting)
        return -EMSGSIZE;
    writer.stat_count = process->stat_count;
    for (size_t i = 0; i < writer.stat_count; i++)
        json_print(&writer.stat_keys[i], json_text(process->stat_names[i]));
    struct event_range range = {query->from, query->to, visit, &writer};
    struct duration_cursor cursor = {.table = &process->durations.table};
    size_t chunks = events_search(events, query->to) - events_search(events, query->from);
    writer.process = process;
    writer.cursor = !has_durations(query) || (query->points && query->encoding != ENCODING_CSV &&
                                              chunks > OUTLINE_TIMED_CHUNKS)
                        ? NULL
                        : &cursor;
    int result = query->order == ORDER_SLOWEST ? list_slowest(&writer, process, query, visit)
                 : query->points
                     ? events_outline(events, &range, limit < query->points ? limit : query->points)
                     : events_list(events, &range, limit, next);
    result = cursor.lacks_rows ? -EAGAIN : result;
    for (size_t i = 0; i < writer.stat_count; i++)
        bytes_free(&writer.stat_keys[i]);
    return result >= 0 && writer.out->size > writer.max_bytes ? -EMSGSIZE : result;
}

int answer_events(const struct question *question, struct reply *reply)
{
    job_refresh(question->job, REFRESH_TOTALS);
    struct process *process = subject_of(question);
    if (!process)
        return reply_error(reply, STATUS_NOT_FOUND, "the job has no process");
    if (question->query->order == ORDER_SLOWEST &&
        (question->query->points || question->query->limit > SLOWEST_MAX_LIMIT))
        return reply_error(reply, STATUS_BAD_REQUEST,
                           "order=slowest takes no points, and a limit of at most %d",
                           SLOWEST_MAX_LIMIT);
    bool csv = question->query->encoding == ENCODING_CSV;
    if (csv)
        write_csv_heading(&reply->body, process, has_durations(question->query));
    uint64_t next = 0;
    struct writer writer = {.out = &reply->body, .max_bytes = question->max_bytes};
    int more =
        write_events(writer, process, question->query, csv ? visit_as_csv : visit_as_json, &next);
    if (more < 0)
        return more;
    if (csv && more) {
        char text[DECIMAL_MAX_BYTES];
        *decimal_unsigned(text, next) = '\0';
        reply_header(reply, "Millimon-Next", text);
    }
    if (csv)
        return reply_body(reply, TYPE_CSV);
    cJSON *object = json_object();
    set_process(object, process);
    json_set(object, "count", json_unsigned(events_count(&process->events)));
    json_set(object, "dropped", json_unsigned(process->events.dropped));
    json_set(object, "thinned", json_unsigned(process->events.thinned));
    json_set(object, "next", more ? json_unsigned(next) : json_null());
    json_set(object, "events", reply_list(reply));
    return reply_json(reply, object);
}

int answer_event(const struct question *question, struct reply *reply)
{
    job_refresh(question->job, REFRESH_TOTALS);
    struct process *process = subject_of(question);
    struct query one = {.from = question->query->number, .to = question->query->number};
    struct writer writer = {.out = &reply->body, .max_bytes = question->max_bytes};
    int error = process ? write_events(writer, process, &one, visit_as_object, &(uint64_t){0}) : 0;
    if (error < 0)
        return error;
    if (reply->body.size == 0)
        return reply_error(reply, STATUS_NOT_FOUND,
                           "there is no event %" PRIu64 "; /events lists those that are kept",
                           one.from);
    return reply_json(reply, json_raw(&reply->body));
}
