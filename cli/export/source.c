#include "cli/export/source.h"

#include <errno.h>
#include <stdlib.h>

#include "cli/terminal/complain.h"

static int narrow(struct source *source)
{
    cJSON_Delete(source->document);
    cJSON *document = source->document = cJSON_CreateObject();
    const char *job = source->job.text;
    int error =
        job_fetch_more(&source->api, "/report",
                       API_QUERY("job", job, "pid", source->pid, "rank", source->rank), document);
    if (error == -ENOENT)
        return complain("job %s has no process with that pid or rank; millimon report %s "
                        "lists its processes",
                        job, job);
    source->pid_digits =
        json_digits(cJSON_GetArrayItem(json_at(document, "report.processes"), 0), "pid");
    source->pid = source->pid_digits.text;
    source->title = format_figure("process %s of job %s", source->pid, job);
    const char *const *query = API_QUERY("job", job, "pid", source->pid);
    if (error || job_fetch_more(&source->api, "/regions", query, document) != 0 ||
        job_fetch_more(&source->api, "/usage", query, document) != 0)
        return complain("%s", source->api.error);
    return EXIT_SUCCESS;
}

int source_open(struct source *source, const char *url, const char *job)
{
    if (api_open(&source->api, url) != 0 || job_fetch(&source->api, job, &source->document) != 0)
        return complain("%s", source->api.error);
    source->job = json_digits(source->document, "report.job.id");
    source->title = format_figure("job %s", source->job.text);
    int status = source->pid || source->rank ? narrow(source) : EXIT_SUCCESS;
    source->listed = cJSON_CreateArray();
    cJSON *process = NULL;
    cJSON_ArrayForEach (process, json_at(source->document, "report.processes"))
        if (json_at(process, "events.first"))
            cJSON_AddItemReferenceToArray(source->listed, process);
    return status;
}

void source_close(struct source *source)
{
    cJSON_Delete(source->listed);
    cJSON_Delete(source->document);
    api_close(&source->api);
}

int source_get(struct source *source, const char *route, const char *const *query, cJSON **reply)
{
    return api_get(&source->api, route, query, reply) == 0 ? EXIT_SUCCESS
                                                           : complain("%s", source->api.error);
}

int source_get_text(struct source *source, const char *route, const char *const *query, char **text)
{
    return api_get_text(&source->api, route, query, text) == 0 ? EXIT_SUCCESS
                                                               : complain("%s", source->api.error);
}
