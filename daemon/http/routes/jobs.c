/* /jobs */
#include "daemon/http/routes/fields.h"

int answer_jobs(const struct question *question, struct reply *reply)
{
    bool more = question->job_count > question->query->limit;
    size_t count = more ? question->query->limit : question->job_count;
    struct bytes jobs = {0};
    for (size_t i = 0; i < count; i++) {
        json_list_push(&jobs, job_json(&question->jobs[i]));
        if (jobs.size > question->max_bytes)
            return json_list_abandon(&jobs);
    }
    cJSON *object = json_object();
    json_set(object, "jobs", json_list_finish(&jobs));
    json_set(object, "next", more ? json_unsigned(question->jobs[count - 1].id) : json_null());
    return reply_json(reply, object);
}
