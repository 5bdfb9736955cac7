#include "daemon/http/routes/daemon/daemon_routes.h"

#include <string.h>

#include "common/decimal.h"
#include "daemon/web/assets.h"

#define ASSET_POLICY                                                                               \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "            \
    "require-trusted-types-for 'script'"

#define EVENTS (SELECTORS | WITH(FROM) | WITH(TO) | WITH(EVENT_LIMIT) | WITH(ORDER) | WITH(POINTS))
#define JOBS (PARAMETERS_OF_JOB | WITH(PID) | WITH(STREAM) | WITH(JOB_LIMIT) | WITH(BEFORE))
#define BENCHMARKS                                                                                 \
    (WITH(SUITE) | WITH(HOST) | WITH(LABEL) | WITH(USER) | WITH(JOB_LIMIT) | WITH(BEFORE))

static const struct route own_routes[] = {
    {ROUTE("/stream", answer_summary, SUBJECT_BINS, SUMMARY | WITH(STREAM_ENCODING)),
     .streams = true},
    {ROUTE("/jobs", answer_jobs, SUBJECT_JOBS, JOBS)},
    {ROUTE("/events", answer_events, SUBJECT_JOB, EVENTS | WITH(TABLE_ENCODING))},
    {ROUTE("/events/", answer_event, SUBJECT_JOB, SELECTORS), .numbered = true},
    {ROUTE("/benchmarks", answer_benchmarks, SUBJECT_BENCHMARKS, BENCHMARKS)},
    {ROUTE("/metrics", answer_metrics, SUBJECT_NONE, 0), .reads_every_job = true},
    {ROUTE("/status", answer_status, SUBJECT_NONE, 0)},
    {ROUTE("/token", answer_token, SUBJECT_TOKEN, 0)},
    {ROUTE("/healthz", answer_health, SUBJECT_NONE, 0), .is_public = true},
    {0},
};

static const struct asset *asset_find(const char *path)
{
    for (size_t i = 0; i < asset_count; i++) {
        if (strcmp(path, assets[i].path) == 0)
            return &assets[i];
    }
    return NULL;
}

static int answer_asset(const struct question *question, struct reply *reply)
{
    const struct asset *asset = asset_find(question->query->path);
    reply_header(reply, "Content-Security-Policy", ASSET_POLICY);
    reply_header(reply, "Referrer-Policy", "no-referrer");
    bytes_append(&reply->body, asset->data, asset->size);
    return reply_body(reply, asset->type);
}

/* Stands for every embedded file, and is left out where the routes are listed. */
static const struct route asset_route = {ROUTE("/", answer_asset, SUBJECT_NONE, 0)};

const struct route *daemon_routes_find(struct piece path)
{
    if (piece_holds_nul(path))
        return NULL;
    const struct route *route = route_find(job_routes, path.text);
    route = route ? route : route_find(own_routes, path.text);
    return route || !asset_find(path.text) ? route : &asset_route;
}

void daemon_routes_refuse(struct piece path, struct reply *reply)
{
    struct bytes list = {0};
    for (const struct route *route = job_routes; route->path; route++)
        append_format(&list, "%s%s", list.size ? ", " : "", route->path);
    for (const struct route *route = own_routes; route->path; route++)
        append_format(&list, ", %s%s", route->path, route->numbered ? "N" : "");
    reply_error(reply, STATUS_NOT_FOUND, "no route %s; the routes are %s", query_quote(path).text,
                (const char *)list.data);
    bytes_free(&list);
}
