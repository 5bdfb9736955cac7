#include "daemon/http/routes/daemon_routes.h"

#include "common/decimal.h"

#define EVENTS (SELECTORS | WITH(FROM) | WITH(TO) | WITH(EVENT_LIMIT) | WITH(POINTS))
#define JOBS (PARAMETERS_OF_JOB | WITH(PID) | WITH(JOB_LIMIT) | WITH(BEFORE))
#define BENCHMARKS                                                                                 \
    (WITH(SUITE) | WITH(HOST) | WITH(LABEL) | WITH(USER) | WITH(JOB_LIMIT) | WITH(BEFORE))

static const struct route own_routes[] = {
    {ROUTE("/stream", answer_summary, SUBJECT_BINS, SUMMARY | WITH(STREAM_ENCODING)),
     .streams = true},
    {ROUTE("/jobs", answer_jobs, SUBJECT_JOBS, JOBS)},
    {ROUTE("/events", answer_events, SUBJECT_JOB, EVENTS | WITH(TABLE_ENCODING))},
    {ROUTE("/events/", answer_event, SUBJECT_JOB, SELECTORS), .numbered = true},
    {ROUTE("/benchmarks", answer_benchmarks, SUBJECT_BENCHMARKS, BENCHMARKS)},
    {ROUTE("/metrics", answer_metrics, SUBJECT_NONE, 0)},
    {ROUTE("/status", answer_status, SUBJECT_NONE, 0)},
    {ROUTE("/healthz", answer_health, SUBJECT_NONE, 0), .is_public = true},
    {0},
};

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

static void list_routes(struct bytes *message, const struct route *table)
{
    for (const struct route *route = table; route->path; route++) {
        append_text(message, route == job_routes ? "; the routes are " : ", ");
        append_text(message, route->path);
        if (route->numbered)
            append_text(message, "N");
    }
}

void daemon_routes_refuse(struct piece path, struct reply *reply)
{
    struct bytes message = {0};
    append_text(&message, "no route ");
    query_quote(&message, path);
    list_routes(&message, job_routes);
    list_routes(&message, own_routes);
    reply_error_text(reply, STATUS_NOT_FOUND, &message);
}
