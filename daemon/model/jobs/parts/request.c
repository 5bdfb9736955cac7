#include "daemon/model/jobs/parts/request.h"

#include <stdlib.h>

#include "common/alloc.h"
#include "common/numbers.h"
#include "daemon/model/timeline/tier.h"

void job_request_update(struct job_request *request, const struct job_request *news)
{
    if (!news->batch_job)
        return;
    free(request->batch_job);
    request->batch_job = alloc_text(news->batch_job);
    request->cpus = news->cpus > 0 ? news->cpus : request->cpus;
    request->memory_kb = news->memory_kb > 0 ? news->memory_kb : request->memory_kb;
    request->time_s = news->time_s > 0 ? news->time_s : request->time_s;
    request->deadline_ms = news->deadline_ms ? news->deadline_ms : request->deadline_ms;
}

#define REQUEST(...) FIELD(struct job_request, __VA_ARGS__)

static const struct field fields[] = {REQUEST(batch_job, .is_required = true),
                                      REQUEST(cpus),
                                      REQUEST(memory_kb),
                                      REQUEST(time_s),
                                      REQUEST(deadline_ms),
                                      {0}};

static void save(void *part, struct saving *saving)
{
    if (((struct job_request *)part)->batch_job)
        fields_save(part, fields, saving->out);
}

static void load(void *part, struct loading *loading)
{
    fields_load(part, fields, loading->in);
    if (!timeline_holds(((struct job_request *)part)->deadline_ms))
        reader_fail(loading->in);
}

static void merge(void *part, void *other)
{
    struct job_request *request = part, sum = *(struct job_request *)other;
    sum.cpus = wrapping_add(sum.cpus, request->cpus);
    sum.memory_kb = wrapping_add(sum.memory_kb, request->memory_kb);
    job_request_update(request, &sum);
}

static void release(void *part)
{
    free(((struct job_request *)part)->batch_job);
}

const struct part job_request_part = {
    .version = 1, .save = save, .load = load, .merge = merge, .free = release};
