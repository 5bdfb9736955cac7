#include "daemon/http/routes/routes.h"

#include <string.h>

#include "common/decimal.h"

#define WITH(name) BIT(PARAMETER_##name)
#define SELECTORS (PARAMETERS_OF_JOB | PARAMETERS_OF_PROCESS)
#define SERIES (SELECTORS | WITH(BIN_FORMAT) | WITH(SINCE) | WITH(UNTIL) | WITH(POINTS))
#define SUMMARY (SERIES | WITH(BIN_MS) | WITH(SOURCE) | WITH(WAIT_MS))
#define EVENTS (SELECTORS | WITH(FROM) | WITH(TO) | WITH(EVENT_LIMIT) | WITH(POINTS))
#define JOBS (PARAMETERS_OF_JOB | WITH(PID) | WITH(JOB_LIMIT) | WITH(BEFORE))
#define BENCHMARKS                                                                                 \
    (WITH(SUITE) | WITH(HOST) | WITH(LABEL) | WITH(USER) | WITH(JOB_LIMIT) | WITH(BEFORE))
#define ROUTE(text, function, about, accepted)                                                     \
    .path = (text), .answer = (function), .subject = (about), .parameters = (accepted)

static const struct route routes[] = {
    {ROUTE("/summary", answer_summary, SUBJECT_BINS, SUMMARY | WITH(BIN_ENCODING))},
    {ROUTE("/stream", answer_summary, SUBJECT_BINS, SUMMARY | WITH(STREAM_ENCODING)),
     .streams = true},
    {ROUTE("/jobs", answer_jobs, SUBJECT_JOBS, JOBS)},
    {ROUTE("/events", answer_events, SUBJECT_JOB, EVENTS | WITH(TABLE_ENCODING))},
    {ROUTE("/events/", answer_event, SUBJECT_JOB, SELECTORS), .numbered = true},
    {ROUTE("/regions", answer_regions, SUBJECT_JOB, SELECTORS | WITH(CULL))},
    {ROUTE("/threads", answer_threads, SUBJECT_JOB, SERIES)},
    {ROUTE("/usage", answer_usage, SUBJECT_JOB, SELECTORS)},
    {ROUTE("/report", answer_report, SUBJECT_JOB,
           SELECTORS | WITH(LEAK_FROM) | WITH(REPORT_FORMAT))},
    {ROUTE("/profile", answer_profile, SUBJECT_JOB,
           PARAMETERS_OF_JOB | WITH(PROFILE_FORMAT) | WITH(PROFILE_LIMIT))},
    {ROUTE("/memo", answer_memo, SUBJECT_JOB, SELECTORS)},
    {ROUTE("/benchmarks", answer_benchmarks, SUBJECT_BENCHMARKS, BENCHMARKS)},
    {ROUTE("/metrics", answer_metrics, SUBJECT_NONE, 0)},
    {ROUTE("/status", answer_status, SUBJECT_NONE, 0)},
    {ROUTE("/healthz", answer_health, SUBJECT_NONE, 0), .is_public = true},
};

/* Stands for every embedded file, and is left out where the routes are listed. */
static const struct route asset_route = {ROUTE("/", answer_asset, SUBJECT_NONE, 0)};

enum { ROUTE_COUNT = sizeof routes / sizeof routes[0] };

static bool leads_to(const char *path, const struct route *route)
{
    if (!route->numbered)
        return strcmp(path, route->path) == 0;
    size_t prefix = strlen(route->path);
    return strncmp(path, route->path, prefix) == 0 && !strchr(path + prefix, '/');
}

const struct route *route_find(struct piece path)
{
    if (piece_holds_nul(path))
        return NULL;
    for (const struct route *route = routes; route < routes + ROUTE_COUNT; route++) {
        if (leads_to(path.text, route))
            return route;
    }
    return asset_find(path.text) ? &asset_route : NULL;
}

static void refuse_path(struct piece path, struct reply *reply)
{
    struct bytes message = {0};
    append_text(&message, "no route ");
    query_quote(&message, path);
    for (size_t i = 0; i < ROUTE_COUNT; i++) {
        append_text(&message, i == 0 ? "; the routes are " : ", ");
        append_text(&message, routes[i].path);
        if (routes[i].numbered)
            append_text(&message, "N");
    }
    reply_error_text(reply, STATUS_NOT_FOUND, &message);
}

static bool parse_number(const struct route *route, struct piece path, struct query *query,
                         struct bytes *error)
{
    size_t prefix = strlen(route->path);
    struct piece rest = {path.text + prefix, path.size - prefix};
    if (decimal_parse(rest.text, &query->number) == 0)
        return true;
    append_text(error, route->path);
    append_text(error, "N takes a whole number from 0 to 18446744073709551615, not ");
    query_quote(error, rest);
    return false;
}

bool route_parse(const struct route *route, const struct target *target, struct query *query,
                 struct reply *reply)
{
    if (!route) {
        refuse_path(target->path, reply);
        return false;
    }
    struct bytes error = {0};
    if (query_parse(target, route->parameters, query, &error) == 0 &&
        (!route->numbered || parse_number(route, target->path, query, &error))) {
        query->path = target->path.text;
        return true;
    }
    reply_error_text(reply, STATUS_BAD_REQUEST, &error);
    return false;
}
