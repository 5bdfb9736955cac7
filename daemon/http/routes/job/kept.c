/* /kept: what a kept report holds of a job, all as of one instant. */
#include <errno.h>
#include <string.h>

#include "common/decimal.h"
#include "daemon/http/routes/routes.h"
#include "daemon/model/format/kept.h"
#include "daemon/model/jobs/recording/watermark.h"

/* For the keys that the command puts before these. */
enum { HEAD_BYTES = 4096 };

/* The replies are for people, for scripts and for the first release, which reads nothing else. */
static int append_kept(const struct question *question, struct kept *kept, struct bytes *out)
{
    static const struct {
        const char *key;
        route_function *answer;
    } replies[] = {{"{\"report\":", answer_report},
                   {",\"regions\":", answer_regions},
                   {",\"usage\":", answer_usage}};
    struct question about = {.query = question->query,
                             .model = question->model,
                             .now_ms = question->now_ms,
                             .max_bytes = KEPT_MAX_BYTES,
                             .job = &kept->job};
    for (size_t i = 0; i < sizeof replies / sizeof replies[0]; i++) {
        struct reply reply = {0};
        int error = replies[i].answer(&about, &reply);
        append_text(out, replies[i].key);
        bytes_append(out, reply.body.data, error ? 0 : reply.body.size - strlen("\n"));
        reply_free(&reply);
        if (error)
            return error;
    }
    append_text(out, ",\"sections\":\"");
    kept_encode(kept, out);
    append_text(out, "\"}\n");
    return out->size > KEPT_MAX_BYTES - HEAD_BYTES ? -EMSGSIZE : 0;
}

int answer_kept(const struct question *question, struct reply *reply)
{
    struct job *job = question->job;
    if (job->node_count > 0)
        return reply_error(reply, STATUS_NOT_FOUND, "each node keeps its own report");
    job_refresh(job, REFRESH_HISTOGRAMS);
    int error = -EMSGSIZE;
    for (unsigned step = kept_first_step(job); error == -EMSGSIZE && step < KEPT_STEPS; step++) {
        struct kept kept;
        reply->body.size = 0;
        error = kept_make(&kept, job, step, question->now_ms);
        error = error ? error : append_kept(question, &kept, &reply->body);
        kept_free(&kept);
    }
    return error ? error : reply_body(reply, TYPE_JSON);
}
