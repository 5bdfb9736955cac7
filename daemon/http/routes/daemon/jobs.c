/* /jobs */
#include <errno.h>

#include "daemon/http/routes/fields.h"

int answer_jobs(const struct question *question, struct reply *reply)
{
    bool more = question->job_count > question->query->limit;
    size_t count = more ? question->query->limit : question->job_count;
    for (size_t i = 0; i < count; i++) {
        json_list_push(&reply->body, job_json(&question->jobs[i]));
        if (reply->body.size > question->max_bytes)
            return -EMSGSIZE;
    }
    cJSON *object = json_object();
    json_set(object, "jobs", reply_list(reply));
    json_set(object, "next", more ? json_unsigned(question->jobs[count - 1].id) : json_null());
    return reply_json(reply, object);
}
