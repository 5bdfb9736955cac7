#include "cli/report/chosen.h"

#include <errno.h>
#include <string.h>

#include "cli/client/job.h"
#include "common/decimal.h"
#include "daemon/http/routes/routes.h"

enum { MOST_PAIRS = 12 };

bool chosen_is_folder(const char *word, const char *url)
{
    return strchr(word, '/') || strcmp(word, ".") == 0 || strcmp(word, "..") == 0 ||
           (!url && folders_have_reports(word));
}

static int open_folder(struct chosen_job *chosen, const char *folder)
{
    chosen->folders = folders_read((char *[]){(char *)folder, NULL});
    for (size_t next = 0; next < chosen->folders.count;) {
        struct job *job = folders_next_job(&chosen->folders, &next), *newest = chosen->job;
        bool is_newer = !newest || job->info.life.start_ms > newest->info.life.start_ms;
        chosen->job = is_newer ? job : newest;
        if (newest)
            job_destroy(is_newer ? newest : job);
    }
    return chosen->job ? 0
                       : fail(chosen->api.error, -ENOENT,
                              "found no report; millimon run --output DIR keeps one");
}

int chosen_open(struct chosen_job *chosen, const char *word, const char *url)
{
    *chosen = (struct chosen_job){0};
    if (word && chosen_is_folder(word, url))
        return open_folder(chosen, word);
    cJSON *document = NULL;
    int error = api_open(&chosen->api, url);
    error = error ? error : job_fetch_report(&chosen->api, word, &document);
    chosen->id = json_digits(document, "report.job.id");
    cJSON_Delete(document);
    return error;
}

void chosen_close(struct chosen_job *chosen)
{
    if (chosen->job)
        job_destroy(chosen->job);
    folders_free(&chosen->folders);
    api_close(&chosen->api);
}

static int ask_kept(struct chosen_job *chosen, const char *route, const char *const *query,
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
    routes_ask(chosen->job, (const char *)request.data, &reply);
    bytes_append(&reply.body, "", 1);
    *out = json_parse((const char *)reply.body.data, reply.body.size - 1);
    int error = reply.status == STATUS_OK
                    ? 0
                    : fail(chosen->api.error, -EINVAL, "%s", json_string(*out, "error"));
    if (error) {
        cJSON_Delete(*out);
        *out = NULL;
    }
    reply_free(&reply);
    bytes_free(&request);
    return error;
}

int chosen_get(struct chosen_job *chosen, const char *route, const char *const *query,
               cJSON **reply)
{
    const char *whole[2 * MOST_PAIRS + 1] = {"job", chosen->job ? NULL : chosen->id.text};
    for (size_t i = 0; query && query[i]; i += 2)
        memcpy(whole + i + 2, query + i, 2 * sizeof *query);
    return chosen->job ? ask_kept(chosen, route, whole, reply)
                       : api_get(&chosen->api, route, whole, reply);
}
