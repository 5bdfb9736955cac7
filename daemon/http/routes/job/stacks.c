/* /stacks */
#include <errno.h>
#include <stdlib.h>

#include "daemon/http/routes/fields.h"
#include "daemon/model/findings/evidence/captures.h"

static cJSON *group_json(const struct job *job, const struct captured *first,
                         const struct captured *end)
{
    struct bytes threads = {0};
    for (const struct captured *each = first; each < end; each++) {
        cJSON *thread = json_object();
        set_who(thread, each->seen.who);
        json_set(thread, "tid", json_unsigned(each->seen.tid));
        json_list_push(&threads, thread);
    }
    struct trail trail;
    sightings_trail(&job->sightings, first->seen.stack, &trail);
    cJSON *object = json_object();
    json_set(object, "threads", json_list_finish(&threads));
    json_set(object, "state", json_text(thread_state_names[first->seen.state]));
    json_set(object, "frames", trail_json(&trail));
    return object;
}

/* Takes the groups from *next on, and stops once past max_bytes. */
static cJSON *capture_json(const struct question *question, const struct captures *captures,
                           size_t *next)
{
    const struct captured *list = captures->list, *first = &list[*next];
    struct bytes groups = {0};
    for (size_t end; *next < captures->count && list[*next].capture == first->capture &&
                     groups.size <= question->max_bytes;
         *next = end) {
        end = captures_group_end(captures, *next);
        json_list_push(&groups, group_json(question->job, list + *next, list + end));
    }
    cJSON *object = json_object();
    json_set(object, "time_ms", json_signed(first->time_ms));
    json_set(object, "reason", json_text(capture_reason_names[first->seen.reason]));
    json_set(object, "groups", json_list_finish(&groups));
    return object;
}

/* Each takes requests from its own user alone, on a socket that is named after its id. */
static cJSON *observers_json(const struct job *job)
{
    cJSON *array = json_array();
    for (size_t p = 0; p < job->process_count && !job->overview; p++) {
        const struct process *process = job->processes[p];
        for (size_t s = 0; s < process->stream_count; s++)
            if (process->streams[s]->is_observer && process->streams[s]->open)
                json_push(array, json_text(id_format(process->streams[s]->id).text));
    }
    return array;
}

int answer_stacks(const struct question *question, struct reply *reply)
{
    struct stall stall = job_stall(question->job, question->now_ms);
    struct captures captures = captures_build(question->job, &stall);
    for (size_t next = 0; next < captures.count && reply->body.size <= question->max_bytes;)
        json_list_push(&reply->body, capture_json(question, &captures, &next));
    free(captures.list);
    if (reply->body.size > question->max_bytes)
        return -EMSGSIZE;
    cJSON *object = json_object();
    json_set(object, "captures", reply_list(reply));
    json_set(object, "observers", observers_json(question->job));
    return reply_json(reply, object);
}
