#include <errno.h>

#include "cli/client/job.h"
#include "cli/top/top.h"

enum { WINDOW_MS = 60000 };

static int fetch(struct api *api, const char *job, cJSON **document)
{
    int error = job_fetch(api, job, document);
    if (error)
        return error;
    struct json_digits id = json_digits(*document, "report.job.id");
    struct figure since = format_figure("%.0f", job_until_ms(*document) - WINDOW_MS);
    error =
        job_fetch_more(api, "/summary",
                       API_QUERY("job", id.text, "since", since.text, "points", "600"), *document);
    if (!error)
        error = job_fetch_more(
            api, "/threads",
            API_QUERY("job", id.text, "since", since.text, "points", "120", "format", "uchar"),
            *document);
    return error;
}

void top_refresh(struct top *top)
{
    const cJSON *shown = json_at(top->document, "report.job");
    struct json_digits id = json_digits(shown, "id");
    /* A daemon that came back with another history may not know the id. */
    bool stay = job_is(shown, "running") && top->error != -ENOENT;
    cJSON *document = NULL;
    top->error = fetch(&top->api, stay ? id.text : top->job, &document);
    cJSON_Delete(top->error ? document : top->document);
    if (!top->error)
        top->document = document;
}
