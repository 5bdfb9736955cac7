#include "cli/export/source.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdlib.h>

#include "cli/usage.h"

static int narrow(struct source *source, const char *pid, const char *rank)
{
    cJSON_Delete(source->document);
    cJSON *document = source->document = cJSON_CreateObject();
    const char *job = source->job.text;
    int error = job_fetch_more(&source->api, "/report",
                               API_QUERY("job", job, "pid", pid, "rank", rank), document);
    if (error == -ENOENT)
        return usage_failure("job %s has no process with that pid or rank; millimon report %s "
                             "lists its processes",
                             job, job);
    source->pid = json_digits(cJSON_GetArrayItem(json_at(document, "report.processes"), 0), "pid");
    source->title = format_figure("process %s of job %s", source->pid.text, job);
    const char *const *query = API_QUERY("job", job, "pid", source->pid.text);
    if (error || job_fetch_more(&source->api, "/regions", query, document) != 0 ||
        job_fetch_more(&source->api, "/usage", query, document) != 0)
        return usage_failure("%s", source->api.error);
    return EXIT_SUCCESS;
}

int source_open(struct source *source, const char *url, const char *job, const char *pid,
                const char *rank)
{
    *source = (struct source){0};
    if (api_open(&source->api, url) != 0 || job_fetch(&source->api, job, &source->document) != 0)
        return usage_failure("%s", source->api.error);
    source->job = json_digits(source->document, "report.job.id");
    source->title = format_figure("job %s", source->job.text);
    return pid || rank ? narrow(source, pid, rank) : EXIT_SUCCESS;
}

void source_close(struct source *source)
{
    cJSON_Delete(source->document);
    api_close(&source->api);
}

const char *source_pid(const struct source *source)
{
    return source->pid.text[0] ? source->pid.text : NULL;
}

int source_get(struct source *source, const char *route, const char *const *query, cJSON **reply)
{
    return api_get(&source->api, route, query, reply) == 0 ? EXIT_SUCCESS
                                                           : usage_failure("%s", source->api.error);
}

/* The values here are numbers and plain words. */
static bool download(struct api *api, const char *route, const char *const *query, FILE *body)
{
    char url[2 * API_BASE_BYTES];
    int size = snprintf(url, sizeof url, "%s%s", api->base, route);
    for (char separator = '?'; query[0]; query += 2) {
        if (!query[1])
            continue;
        size += snprintf(url + size, sizeof url - (size_t)size, "%c%s=%s", separator, query[0],
                         query[1]);
        separator = '&';
    }
    long status = 0;
    curl_easy_setopt(api->curl, CURLOPT_URL, url);
    curl_easy_setopt(api->curl, CURLOPT_WRITEDATA, body);
    return curl_easy_perform(api->curl) == CURLE_OK &&
           curl_easy_getinfo(api->curl, CURLINFO_RESPONSE_CODE, &status) == CURLE_OK &&
           status == 200;
}

int source_get_text(struct source *source, const char *route, const char *const *query, char **text)
{
    size_t size = 0;
    *text = NULL;
    FILE *body = open_memstream(text, &size);
    if (!body)
        return usage_failure("out of memory");
    bool good = download(&source->api, route, query, body);
    if (fclose(body) == 0 && good)
        return EXIT_SUCCESS;
    free(*text);
    *text = NULL;
    /* api_get has the words for each way to fail. */
    cJSON *reply = NULL;
    int error = api_get(&source->api, route, query, &reply);
    cJSON_Delete(reply);
    return error && error != -EPROTO ? usage_failure("%s", source->api.error)
                                     : usage_failure("the request for %s failed; try again", route);
}

bool source_lists_events(const cJSON *process)
{
    return json_at(process, "events.first") != NULL;
}
