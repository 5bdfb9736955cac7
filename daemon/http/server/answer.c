#include "daemon/http/server/answer.h"

#include <errno.h>
#include <stdlib.h>
#include <utlist.h>

#include "common/alloc.h"
#include "common/decimal.h"
#include "daemon/model/jobs/joining/by_identity.h"

#define NO_SUCH_ID ((uint64_t)INT64_MAX)

enum { LARGE_REPLY_BYTES = 64 << 10, BRIEF_MAX_PROCESSES = 256 };

static void finish(struct answer *answer)
{
    /* An idle daemon would keep the memory: it is returned when the store comes to rest. */
    if (answer->reply.body.size > LARGE_REPLY_BYTES)
        store_wake(answer->http->store, false);
    if (answer->base)
        side_free(answer->base);
    free(answer->base);
    answer->base = NULL;
    answer->pending = false;
    answer->done(answer->context);
}

static struct view view_of(const struct answer *answer)
{
    return peer_view(answer->http->model, answer->peer.uid);
}

/* Returns 0 with the reply complete, or -EAGAIN. */
static int call_route(struct answer *answer, struct question *question)
{
    struct model *model = answer->http->model;
    uint64_t limit_mb = model->limits.reply_mb;
    question->query = &answer->query;
    question->model = model;
    question->store = answer->http->store;
    question->url = answer->http->url;
    question->view = view_of(answer);
    question->now_ms = timeline_now_ms(model);
    query_anchor(&answer->query, question->now_ms);
    /* cJSON counts in ints. */
    question->max_bytes = (limit_mb < 1024 ? limit_mb : 1024) << 20U;

    reply_free(&answer->reply);
    int error = answer->route->answer(question, &answer->reply);
    if (error == -EAGAIN)
        return error;
    if (error == -EMSGSIZE || answer->reply.body.size > question->max_bytes) {
        model->counters.http_replies_refused++;
        return reply_error(&answer->reply, STATUS_BAD_REQUEST,
                           "the reply would pass the limit of %zu MB (--max-reply-mb); ask for "
                           "less with limit=, points=, a shorter range or pid=",
                           question->max_bytes >> 20U);
    }
    return error < 0 ? reply_error(&answer->reply, STATUS_UNAVAILABLE, "cannot answer: %s",
                                   uv_strerror(error))
                     : 0;
}

static int answer_job(struct answer *answer, struct job *job)
{
    struct question question = {.job = job, .base = answer->base};
    answer->job_id = job->info.id;
    return question_pick_process(&question, &answer->query, &answer->reply)
               ? call_route(answer, &question)
               : 0;
}

static bool selects(const struct answer *answer)
{
    return answer->job_id != 0 ||
           (answer->query.given & (PARAMETERS_OF_JOB | PARAMETERS_OF_PROCESS));
}

static int answer_failure(struct answer *answer, int error)
{
    if (error != -ENOENT)
        return reply_error(&answer->reply, STATUS_UNAVAILABLE,
                           "the history cannot be read; see /status");
    if (selects(answer))
        return reply_error(&answer->reply, STATUS_NOT_FOUND,
                           "no job matches; /jobs lists their ids, names, keys and users");
    if (answer->route->subject == SUBJECT_BINS)
        return call_route(answer, &(struct question){0});
    return reply_error(&answer->reply, STATUS_NOT_FOUND,
                       "there is no job yet; start a program that uses libmillimon");
}

static void select_by_word(struct job_selector *selector, const char *word)
{
    if (decimal_parse(word, &selector->id) == -EINVAL)
        selector->name = word;
    else if (selector->id == 0 || selector->id > NO_SUCH_ID)
        selector->id = NO_SUCH_ID;
}

static struct job_selector selector_of(const struct answer *answer)
{
    const struct query *query = &answer->query;
    struct job_selector selector = {
        .key = query->key,
        .user = query->user,
        .view = answer->own_first ? view_of_own(answer->peer.uid) : view_of(answer),
        .by_pid = query_has(query, PARAMETER_PID),
        .pid = (uint32_t)query->pid,
    };
    if (answer->job_id != 0)
        selector.id = answer->job_id;
    else if (query->job)
        select_by_word(&selector, query->job);
    if (query_has(query, PARAMETER_STREAM)) {
        const struct stream *stream =
            stream_by_identity(answer->http->model, answer->peer.uid, query->stream);
        uint64_t id = stream ? stream->process->job->info.id : NO_SUCH_ID;
        selector.id = !selector.id || selector.id == id ? id : NO_SUCH_ID;
    }
    return selector;
}

static void ask_now(struct answer *answer);

static void on_turn(uv_idle_t *turn)
{
    struct http *http = turn->data;
    model_freshen(http->model, timeline_now_ms(http->model));
    struct answer *answer = http->put_off;
    DL_DELETE(http->put_off, answer);
    if (!http->put_off)
        uv_idle_stop(turn);
    answer->pending = !answer->withdraws(answer->context);
    if (answer->pending)
        ask_now(answer);
}

/* Has it asked straight from the loop, where no job is at work and it can give way to others. */
static void put_off(struct answer *answer, bool is_brief)
{
    if (is_brief)
        DL_PREPEND(answer->http->put_off, answer);
    else
        DL_APPEND(answer->http->put_off, answer);
    uv_idle_start(&answer->http->turn, on_turn);
}

/* A job's bins are brief to answer, unless many processes have some queued. */
static bool must_wait(const struct http *http, const struct job *job)
{
    /* The one at work may be a copy. */
    return http->is_serving && (job->running > BRIEF_MAX_PROCESSES ||
                                (http->at_work && http->at_work->info.id == job->info.id));
}

static int on_job(void *context, int error, struct job *job)
{
    struct answer *answer = context;
    if (error == -ENOENT && answer->own_first) {
        answer->own_first = false;
        struct job_selector anyone = selector_of(answer);
        store_with_job(answer->http->store, &anyone, on_job, answer);
        return 0;
    }
    if (job && must_wait(answer->http, job)) {
        put_off(answer, false);
        return 0;
    }
    if ((job ? answer_job(answer, job) : answer_failure(answer, error)) == -EAGAIN)
        return -EAGAIN;
    finish(answer);
    return 0;
}

static void ask_for_job(struct answer *answer)
{
    answer->own_first = answer->peer.local && view_of(answer).first_job != VIEW_NEVER &&
                        answer->job_id == 0 && !(answer->query.given & PARAMETERS_OF_JOB);
    struct job_selector selector = selector_of(answer);
    store_with_job(answer->http->store, &selector, on_job, answer);
}

static int on_base(void *context, int error, struct job *job)
{
    struct answer *answer = context;
    struct side base;
    if (job)
        error = side_make(&base, job, timeline_now_ms(answer->http->model));
    if (job && error == -EAGAIN)
        return error;
    if (job && !error) {
        answer->base = alloc_copy(&base, sizeof base);
        ask_for_job(answer);
        return 0;
    }
    if (error == -ENOENT)
        reply_error(&answer->reply, STATUS_NOT_FOUND, "no job matches base; /jobs lists them");
    else
        answer_failure(answer, error);
    finish(answer);
    return 0;
}

static void answer_list(struct answer *answer, int error, struct question *question)
{
    if (error < 0)
        answer_failure(answer, error);
    else
        call_route(answer, question);
    finish(answer);
}

static void on_jobs(void *context, int error, const struct job_info *jobs, size_t count)
{
    answer_list(context, error, &(struct question){.jobs = jobs, .job_count = count});
}

static void ask_for_jobs(struct answer *answer)
{
    struct query *query = &answer->query;
    struct job_selector selector = selector_of(answer);
    if (query->limit == 0)
        query->limit = JOBS_DEFAULT_LIMIT;
    store_list_jobs(answer->http->store, &selector, query->before, query->limit + 1, on_jobs,
                    answer);
}

static void on_benchmarks(void *context, int error, const struct benchmark_page *page)
{
    answer_list(context, error, &(struct question){.benchmarks = page});
}

static void ask_for_benchmarks(struct answer *answer)
{
    const struct query *query = &answer->query;
    struct benchmark_selector selector = {
        .suite = query->suite,
        .host = query->host,
        .label = query->label,
        .user = query->user,
        .view = view_of(answer),
        .before = query->before,
        .limit = query->limit ? query->limit : JOBS_DEFAULT_LIMIT,
    };
    store_list_benchmarks(answer->http->store, &selector, on_benchmarks, answer);
}

/* Never over TCP, where a page could read what its HttpOnly cookie holds. */
static void tell_token(struct answer *answer, const struct view *view)
{
    const struct tokens *tokens = &answer->http->access.tokens;
    struct question question = {.token = answer->peer.local ? tokens->own : NULL};
    struct user_token token;
    if (question.token && !view_is_whole(view)) {
        token = tokens_of_user(tokens, view->uid);
        question.token = token.text;
    }
    call_route(answer, &question);
    finish(answer);
}

static void ask_now(struct answer *answer)
{
    struct http *http = answer->http;
    enum subject subject = answer->route->subject;
    struct view view = view_of(answer);
    if (subject == SUBJECT_JOBS) {
        ask_for_jobs(answer);
    } else if (subject == SUBJECT_BENCHMARKS) {
        ask_for_benchmarks(answer);
    } else if (subject == SUBJECT_TOKEN) {
        tell_token(answer, &view);
    } else if (subject == SUBJECT_NONE ||
               (subject == SUBJECT_BINS && !selects(answer) && view.first_ms != VIEW_NEVER &&
                !query_has(&answer->query, PARAMETER_BY))) {
        call_route(answer,
                   &(struct question){.job = subject == SUBJECT_BINS ? http->model->all : NULL});
        finish(answer);
    } else if (answer->query.base) {
        struct job_selector selector = {.view = view};
        select_by_word(&selector, answer->query.base);
        store_with_job(http->store, &selector, on_base, answer);
    } else {
        ask_for_job(answer);
    }
}

/* Long work that began with fresh bins is not waited for. */
static bool is_stale(const struct http *http)
{
    int64_t began_ms = model_timeline_ms(http->model, (int64_t)uv_now(http->loop) * NS_PER_MS);
    return model_is_stale(http->model, http->gives_way ? began_ms : timeline_now_ms(http->model));
}

void answer_ask(struct answer *answer)
{
    answer->pending = true;
    if (answer->route->subject == SUBJECT_JOB || answer->route->reads_every_job ||
        query_has(&answer->query, PARAMETER_BY))
        put_off(answer, false);
    else if (answer->route->subject == SUBJECT_BINS && is_stale(answer->http))
        put_off(answer, true);
    else
        ask_now(answer);
}
