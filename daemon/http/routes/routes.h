/* The routes of a job, which need neither the store nor a server. To add one: a function in a file
 * of its own in job/, declared here, and a row in routes.c. One that needs more goes in daemon/. */
#ifndef HTTP_ROUTES_ROUTES_H
#define HTTP_ROUTES_ROUTES_H

#include "daemon/http/encode/query.h"
#include "daemon/http/encode/reply.h"
#include "daemon/model/findings/comparison.h"
#include "daemon/model/jobs/model.h"

enum { JOBS_DEFAULT_LIMIT = 100, HTTP_IDLE_TIMEOUT_S = 60 };

/* All that a route may look at. */
struct question {
    const struct query *query;
    struct model *model;
    const struct store *store;
    const char *url;
    struct view view; /* the caller's */
    int64_t now_ms;
    size_t max_bytes; /* of the reply */

    struct job *job;         /* as the route's subject says */
    struct process *process; /* picked by pid= or rank=; NULL for the whole job */
    const struct side *base; /* the job that base= names, or NULL */
    const struct job_info *jobs;
    size_t job_count;
    const struct benchmark_page *benchmarks;
    const char *token;
};

/* Completes the reply and returns 0. Or returns -EAGAIN, as passed up from model/events.h, to be
 * called again; or -EMSGSIZE as soon as it is clear that the reply will pass max_bytes. The caller
 * then discards the body, so a long list can grow there until it takes its place in the reply. */
typedef int route_function(const struct question *question, struct reply *reply);

/* What is looked up before a route is called. */
enum subject {
    SUBJECT_NONE,
    SUBJECT_JOB,  /* one job, by default the newest */
    SUBJECT_BINS, /* one job, by default the sum; NULL if the caller has none yet. Sets progress. */
    SUBJECT_JOBS, /* a page of jobs, and one more if there is one */
    SUBJECT_BENCHMARKS,
    SUBJECT_TOKEN, /* the one that shows the caller over TCP what they see here; may be NULL */
};

struct route {
    const char *path;
    route_function *answer;
    enum subject subject;
    uint64_t parameters; /* bits of enum parameter */
    bool numbered;       /* the path goes on with query.number */
    bool streams;        /* each reply is one Server-Sent Event */
    bool reads_every_job;
    bool is_public; /* needs no token */
};

#define ROUTE(text, function, about, accepted)                                                     \
    .path = (text), .answer = (function), .subject = (about), .parameters = (accepted)
#define WITH(name) BIT(PARAMETER_##name)
#define SELECTORS (PARAMETERS_OF_JOB | PARAMETERS_OF_PROCESS)
#define SERIES (SELECTORS | WITH(BIN_FORMAT) | WITH(SINCE) | WITH(UNTIL) | WITH(POINTS))
#define SUMMARY (SERIES | WITH(BIN_MS) | WITH(SOURCE) | WITH(WAIT_MS))

/* A table ends with a zeroed row. */
extern const struct route job_routes[];

/* NULL if there is none. */
const struct route *route_find(const struct route *table, const char *path);

/* Each of these is false if it filled the reply with an error. */
bool route_parse(const struct route *route, const struct target *target, struct query *query,
                 struct reply *reply);
bool question_pick_process(struct question *question, const struct query *query,
                           struct reply *reply);

/* Answers a request such as "/report?pid=7" about a job from kept reports, whichever it names. */
void routes_ask(struct job *job, const char *request, struct reply *reply);
/* Likewise, with the `base` of /diff, which is such a job too. */
void routes_ask_beside(struct job *job, struct job *base, const char *request, struct reply *reply);

static inline bool process_has_events(const struct process *process)
{
    return !process->folded &&
           (events_count(&process->events) > 0 || process->events.inbox_count > 0 ||
            (process->figures && process->figures->count > 0));
}

route_function answer_benchmarks, answer_diff, answer_event, answer_events, answer_health,
    answer_jobs, answer_kept, answer_memo, answer_metrics, answer_perfmonmt, answer_profile,
    answer_regions, answer_report, answer_spans, answer_stacks, answer_status, answer_summary,
    answer_threads, answer_token, answer_usage;

#endif
