#include "daemon/store/find.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/model/jobs/joining/by_identity.h"
#include "daemon/model/jobs/joining/lifecycle.h"
#include "daemon/store/load.h"
#include "daemon/store/retention.h"

enum { SPARE_TRIES = 32 };

/* Copies, which borrow their texts unless they were read from the disk. */
struct infos {
    struct job_info *list;
    size_t count;
};

struct search {
    struct task task;
    struct job_selector selector;
    uint64_t after, before; /* both exclusive */
    size_t limit;
    void *context;

    store_job_callback *on_job;
    struct job *loaded;

    store_list_callback *on_list;
    struct infos found;
};

static bool text_matches(const char *wanted, const char *text)
{
    return !wanted || (text && strcmp(wanted, text) == 0);
}

static bool matches(const struct job_selector *selector, const struct job_info *info)
{
    return (selector->id == 0 || selector->id == info->id) &&
           view_shows_job(&selector->view, info->id, info->uid) &&
           text_matches(selector->name, info->name) && text_matches(selector->key, info->key) &&
           text_matches(selector->user, info->user);
}

static bool has_pid(const struct job *job, const struct job_selector *selector)
{
    for (size_t i = 0; selector->by_pid && i < job->process_count; i++)
        if (job->processes[i]->pid == selector->pid)
            return true;
    return !selector->by_pid;
}

static void infos_add(struct infos *infos, const struct job_info *info)
{
    infos->list = alloc_grow(infos->list, infos->count, sizeof *infos->list);
    infos->list[infos->count++] = *info;
}

static void add_if_matching(struct infos *infos, const struct job_selector *selector,
                            const struct job *job, uint64_t after, uint64_t before)
{
    if (job && job->info.id > after && job->info.id < before && matches(selector, &job->info) &&
        has_pid(job, selector))
        infos_add(infos, &job->info);
}

/* Jobs between two ids, in any order, with the newest `limit` matches among them. Most requests
 * are for recent jobs, so trying the latest ids usually spares a long walk. */
static struct infos list_in_memory(const struct model *model, const struct job_selector *selector,
                                   uint64_t after, uint64_t before, size_t limit)
{
    enum job_label label = selector->key ? LABEL_KEY : LABEL_NAME;
    const char *text = selector->key ? selector->key : selector->name;
    struct same_name namesakes = text ? jobs_by_label(model, label, text) : (struct same_name){0};
    size_t tries = limit + SPARE_TRIES;
    bool is_long = (text ? namesakes.count : model->job_count) > tries;

    struct infos infos = {0};
    before = before < model->next_job_id ? before : model->next_job_id;
    for (; is_long && tries > 0 && before > after + 1 && infos.count < limit; tries--)
        add_if_matching(&infos, selector, job_by_id(model, --before), after, UINT64_MAX);
    if (infos.count == limit || before <= after + 1)
        return infos;
    for (const struct job *job = namesakes.first; job; job = job->same_name[label].next)
        add_if_matching(&infos, selector, job, after, before);
    struct job *const lists[] = {model->running, model->ended};
    for (size_t i = 0; i < 2 && !text; i++)
        for (const struct job *job = lists[i]; job; job = job->next)
            add_if_matching(&infos, selector, job, after, before);
    return infos;
}

static struct job *newest_in_memory(const struct model *model, const struct job_selector *selector)
{
    if (selector->id) {
        struct job *job = job_by_id(model, selector->id);
        return job && matches(selector, &job->info) ? job : NULL;
    }
    struct infos infos = list_in_memory(model, selector, 0, UINT64_MAX, 1);
    uint64_t newest = 0;
    for (size_t i = 0; i < infos.count; i++)
        newest = infos.list[i].id > newest ? infos.list[i].id : newest;
    free(infos.list);
    return newest ? job_by_id(model, newest) : NULL;
}

static void start_search(struct store *store, struct search *search)
{
    uint64_t id = search->selector.id;
    if (id) {
        search->after = id - 1;
        search->before = id < search->before ? id + 1 : search->before;
    }
    retention_consider(store); /* an idle daemon has no timer to do it */
    store_enqueue(store, search, sizeof *search);
}

static struct value id_value(uint64_t id)
{
    return integer_value(id < INT64_MAX ? (int64_t)id : INT64_MAX);
}

/* Each filter is optional, but an index serves only the one that a statement names outright. */
#define LIST(indexed)                                                                              \
    "SELECT " JOB_COLUMNS " FROM jobs WHERE " indexed "id > ?1 AND id < ?2"                        \
    " AND (?3 IS NULL OR name = ?3) AND (?4 IS NULL OR key = ?4) AND (uid = ?5 OR id >= ?8)"       \
    " AND (?6 IS NULL OR user = ?6) ORDER BY id DESC LIMIT ?7"

static sqlite3_stmt *select_jobs(struct database *database, const struct search *search)
{
    const struct job_selector *selector = &search->selector;
    const char *sql = selector->view.first_job == VIEW_NEVER ? LIST("uid = ?5 AND ") : LIST("");
    sql = selector->name ? LIST("name = ?3 AND ") : sql;
    sql = selector->key ? LIST("key = ?4 AND ") : sql;
    return database_select(database, sql,
                           VALUES(id_value(search->after), id_value(search->before),
                                  text_value(selector->name), text_value(selector->key),
                                  integer_value(selector->view.uid), text_value(selector->user),
                                  id_value(search->limit), id_value(selector->view.first_job)));
}

static void hand_over(struct store *store, struct job *job, store_job_callback *callback,
                      void *context)
{
    if (!job) {
        callback(context, -ENOENT, NULL);
        return;
    }
    stored_of(job)->used_ms = uv_now(store->loop);
    if (callback(context, 0, job) == -EAGAIN)
        cache_fetch_events(store, job, callback, context);
}

/* Only a match that is newer than any in memory is of interest. */
static bool narrow(struct store *store, void *task)
{
    struct search *search = task;
    const struct job *job = newest_in_memory(store->model, &search->selector);
    search->after = job ? job->info.id : search->after;
    return true;
}

static void load_newest(struct store *store, void *task)
{
    struct search *search = task;
    sqlite3_stmt *row = select_jobs(&store->database, search);
    while (database_next(&store->database, row))
        search->loaded = load_ended_job(store, row);
}

static void finish_job(struct store *store, void *task, int status)
{
    struct search *search = task;
    if (search->loaded)
        model_adopt(store->model, search->loaded);
    store_keep_awake(store); /* it may have begun to rest since the search was queued */
    if (status == 0)
        hand_over(store, newest_in_memory(store->model, &search->selector), search->on_job,
                  search->context);
    else
        search->on_job(search->context, status, NULL);
}

/* NOLINTNEXTLINE(misc-no-recursion): once */
void store_with_job(struct store *store, const struct job_selector *selector,
                    store_job_callback *callback, void *context)
{
    struct job *job = newest_in_memory(store->model, selector);
    if (selector->by_pid && !job) {
        struct job_selector wider = *selector;
        wider.by_pid = false;
        store_with_job(store, &wider, callback, context);
        return;
    }
    bool is_sure = selector->id
                       ? job_by_id(store->model, selector->id) || selector->id > store->newest_left
                       : (job ? job->info.id : 0) >= store->newest_left;
    if (selector->by_pid || is_sure) {
        hand_over(store, job, callback, context);
        return;
    }
    struct task task = {narrow, load_newest, finish_job, .verb = "read"};
    start_search(store, &(struct search){task, *selector, .before = UINT64_MAX, .limit = 1,
                                         .context = context, .on_job = callback});
}

static void list_stored(struct store *store, void *task)
{
    struct search *search = task;
    if (search->selector.by_pid)
        return;
    sqlite3_stmt *row = select_jobs(&store->database, search);
    while (database_next(&store->database, row)) {
        struct job_info info = load_job_info(row);
        infos_add(&search->found, &info);
    }
}

static int compare_newest_first(const void *left, const void *right)
{
    uint64_t a = ((const struct job_info *)left)->id;
    uint64_t b = ((const struct job_info *)right)->id;
    return (a < b) - (a > b);
}

static void send_page(const struct search *search, struct infos infos, int status)
{
    if (infos.count > 0)
        qsort(infos.list, infos.count, sizeof *infos.list, compare_newest_first);
    /* If the disk fails, what is live is still worth serving. */
    search->on_list(search->context, infos.count > 0 ? 0 : status, infos.list,
                    infos.count < search->limit ? infos.count : search->limit);
}

static void finish_list(struct store *store, void *task, int status)
{
    struct search *search = task;
    struct infos found = search->found;
    /* Nothing older than a full page from the disk can be on this one. */
    uint64_t after =
        found.count == search->limit ? found.list[found.count - 1].id - 1 : search->after;
    struct infos page =
        list_in_memory(store->model, &search->selector, after, search->before, search->limit);
    for (size_t i = 0; i < found.count; i++)
        if (!job_by_id(store->model, found.list[i].id)) /* memory is ahead of the disk */
            infos_add(&page, &found.list[i]);
    send_page(search, page, status);
    for (size_t i = 0; i < found.count; i++)
        job_info_free(&found.list[i]);
    free(found.list);
    free(page.list);
}

void store_list_jobs(struct store *store, const struct job_selector *selector, uint64_t before,
                     size_t limit, store_list_callback *callback, void *context)
{
    struct task task = {.run = list_stored, .finish = finish_list, .verb = "read"};
    struct search search = {task,           *selector,          .before = before,
                            .limit = limit, .context = context, .on_list = callback};
    /* The jobs that are newer than any on disk only may fill the page. */
    struct infos held = {0};
    if (store->model->job_count >= limit)
        held = list_in_memory(store->model, selector, store->newest_left, before, limit);
    if (held.count >= limit)
        send_page(&search, held, 0);
    else
        start_search(store, &search);
    free(held.list);
}
