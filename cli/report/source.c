#include "cli/report/source.h"

#include <errno.h>
#include <string.h>

#include "cli/client/job.h"
#include "common/decimal.h"
#include "daemon/http/routes/routes.h"

enum { MOST_PAIRS = 12 };

bool source_is_folder(const char *word, const char *url)
{
    return strchr(word, '/') || strcmp(word, ".") == 0 || strcmp(word, "..") == 0 ||
           (!url && folders_have_reports(word));
}

static int open_folder(struct job_source *source, const char *folder)
{
    source->folders = folders_read((char *[]){(char *)folder, NULL});
    for (size_t next = 0; next < source->folders.count;) {
        struct job *job = folders_next_job(&source->folders, &next), *newest = source->job;
        bool is_newer = !newest || job->info.life.start_ms > newest->info.life.start_ms;
        source->job = is_newer ? job : newest;
        if (newest)
            job_destroy(is_newer ? newest : job);
    }
    return source->job ? 0
                       : fail(source->api.error, -ENOENT,
                              "found no report; millimon run --output DIR keeps one");
}

int source_open(struct job_source *source, const char *word, const char *url)
{
    *source = (struct job_source){0};
    if (word && source_is_folder(word, url))
        return open_folder(source, word);
    cJSON *document = NULL;
    int error = api_open(&source->api, url);
    error = error ? error : job_fetch_report(&source->api, word, &document);
    source->id = json_digits(document, "report.job.id");
    cJSON_Delete(document);
    return error;
}

void source_close(struct job_source *source)
{
    if (source->job)
        job_destroy(source->job);
    folders_free(&source->folders);
    api_close(&source->api);
}

static int ask_kept(struct job_source *source, const char *route, const char *const *query,
                    cJSON **out)
{
    struct bytes request = {0};
    struct reply reply = {0};
    append_format(&request, "%s?", route);
    for (const char *join = ""; query[0]; query += 2) {
        if (query[1])
            append_format(&request, "%s%s=%s", join, query[0], query[1]);
        join = query[1] ? "&" : join;
    }
    routes_ask(source->job, (const char *)request.data, &reply);
    bytes_append(&reply.body, "", 1);
    *out = json_parse((const char *)reply.body.data, reply.body.size - 1);
    int error = reply.status == STATUS_OK
                    ? 0
                    : fail(source->api.error, -EINVAL, "%s", json_string(*out, "error"));
    if (error) {
        cJSON_Delete(*out);
        *out = NULL;
    }
    reply_free(&reply);
    bytes_free(&request);
    return error;
}

int source_get(struct job_source *source, const char *route, const char *const *query,
               cJSON **reply)
{
    const char *whole[2 * MOST_PAIRS + 1] = {"job", source->job ? NULL : source->id.text};
    for (size_t i = 0; query && query[i]; i += 2)
        memcpy(whole + i + 2, query + i, 2 * sizeof *query);
    return source->job ? ask_kept(source, route, whole, reply)
                       : api_get(&source->api, route, whole, reply);
}
