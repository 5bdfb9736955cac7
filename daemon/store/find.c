#include "daemon/store/find.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "daemon/model/jobs/by_identity.h"
#include "daemon/model/jobs/by_name.h"
#include "daemon/model/jobs/lifecycle.h"
#include "daemon/store/load.h"
#include "daemon/store/retention.h"
#include "daemon/store/state.h"

enum { SPARE_TRIES = 32 };

/* Copies, which borrow their texts unless they were read from the disk. */
struct infos {
    struct job_info *list;
    size_t count;
};

struct search {
    struct task task;
    struct model *model;
    struct job_selector selector; /* owns its strings */
    uint64_t after, before;       /* both exclusive */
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
           (!selector->by_uid || selector->uid == info->uid) &&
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
                            const struct job *job)
{
    if (job && matches(selector, &job->info) && has_pid(job, selector))
        infos_add(infos, &job->info);
}

static void add_if_between(struct infos *infos, const struct job_selector *selector,
                           const struct job *job, uint64_t after, uint64_t before)
{
    if (job->info.id > after && job->info.id < before)
        add_if_matching(infos, selector, job);
}

/* Jobs between two ids, in any order, with the newest `limit` matches among them. Most requests
 * are for recent jobs, so trying the latest ids usually spares a long walk. */
static struct infos list_in_memory(const struct model *model, const struct job_selector *selector,
                                   uint64_t after, uint64_t before, size_t limit)
{
    enum job_label label = selector->key ? LABEL_KEY : LABEL_NAME;
    const char *text = selector->key ? selector->key : selector->name;
    struct same_name namesakes = text ? by_name_find(model, label, text) : (struct same_name){0};
    size_t tries = limit + SPARE_TRIES;
    bool is_long = (text ? namesakes.count : model->job_count) > tries;

    struct infos infos = {0};
    before = before < model->next_job_id ? before : model->next_job_id;
    for (; is_long && tries > 0 && before > after + 1 && infos.count < limit; tries--)
        add_if_matching(&infos, selector, job_by_id(model, --before));
    if (infos.count == limit || before <= after + 1)
        return infos;
    for (const struct job *job = namesakes.first; job; job = job->same_name[label].next)
        add_if_between(&infos, selector, job, after, before);
    struct job *const lists[] = {model->running, model->ended};
    for (size_t i = 0; i < 2 && !text; i++)
        for (const struct job *job = lists[i]; job; job = job->next)
            add_if_between(&infos, selector, job, after, before);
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

static struct search *search_create(struct store *store, const struct job_selector *selector,
                                    uint64_t before, size_t limit, void *context)
{
    struct search *search = alloc_zeroed(1, sizeof *search);
    *search = (struct search){.model = store->model,
                              .selector = *selector,
                              .before = before,
                              .limit = limit,
                              .context = context};
    search->selector.name = copy_text(selector->name);
    search->selector.key = copy_text(selector->key);
    search->selector.user = copy_text(selector->user);
    if (selector->id) {
        search->after = selector->id - 1;
        search->before = selector->id < before ? selector->id + 1 : before;
    }
    retention_consider(store); /* an idle daemon has no timer to do it */
    return search;
}

static void search_destroy(struct search *search)
{
    for (size_t i = 0; i < search->found.count; i++)
        job_info_free(&search->found.list[i]);
    free(search->found.list);
    free((char *)search->selector.name);
    free((char *)search->selector.key);
    free((char *)search->selector.user);
    free(search);
}

static struct value id_value(uint64_t id)
{
    return integer_value(id < INT64_MAX ? (int64_t)id : INT64_MAX);
}

static int query(struct database *database, struct search *search, row_reader *read)
{
    const struct job_selector *selector = &search->selector;
    enum statement statement = selector->by_uid ? LIST_JOBS_BY_UID : LIST_JOBS;
    statement = selector->name ? LIST_JOBS_BY_NAME : statement;
    statement = selector->key ? LIST_JOBS_BY_KEY : statement;
    return database_query(database, statement,
                          VALUES(id_value(search->after), id_value(search->before),
                                 text_value(selector->name), text_value(selector->key),
                                 optional_value(selector->by_uid, selector->uid),
                                 text_value(selector->user), id_value(search->limit)),
                          read, search);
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
        fetch_events(store, job, callback, context);
}

/* Only a match that is newer than any in memory is of interest. */
static bool narrow(struct store *store, struct task *task)
{
    struct search *search = (struct search *)task;
    const struct job *job = newest_in_memory(store->model, &search->selector);
    search->after = job ? job->info.id : search->after;
    return true;
}

static int load_row(void *context, struct database *database, sqlite3_stmt *row)
{
    struct search *search = context;
    return load_ended_job(database, search->model, row, &search->loaded);
}

static int load_newest(struct database *database, struct task *task)
{
    return query(database, (struct search *)task, load_row);
}

static void finish_job(struct store *store, struct task *task, int status)
{
    struct search *search = (struct search *)task;
    if (search->loaded)
        model_adopt(store->model, search->loaded);
    store_keep_awake(store); /* it may have begun to rest since the search was queued */
    if (status == 0) {
        hand_over(store, newest_in_memory(store->model, &search->selector), search->on_job,
                  search->context);
    } else {
        store_read_failed(store);
        search->on_job(search->context, status, NULL);
    }
    search_destroy(search);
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
    struct search *search = search_create(store, selector, UINT64_MAX, 1, context);
    search->task = (struct task){.prepare = narrow, .run = load_newest, .finish = finish_job};
    search->on_job = callback;
    store_enqueue(store, &search->task);
}

static int list_row(void *context, struct database *database, sqlite3_stmt *row)
{
    (void)database;
    struct search *search = context;
    struct job_info info;
    read_job_info(row, &info);
    infos_add(&search->found, &info);
    return 0;
}

static int list_stored(struct database *database, struct task *task)
{
    struct search *search = (struct search *)task;
    return search->selector.by_pid ? 0 : query(database, search, list_row);
}

static int compare_newest_first(const void *left, const void *right)
{
    uint64_t a = ((const struct job_info *)left)->id;
    uint64_t b = ((const struct job_info *)right)->id;
    return (a < b) - (a > b);
}

static struct infos sorted(struct infos infos)
{
    if (infos.count > 0)
        qsort(infos.list, infos.count, sizeof *infos.list, compare_newest_first);
    return infos;
}

/* Both are newest first. Where they have the same job, memory is ahead of the disk. */
static struct infos merge(struct infos held, struct infos stored, size_t limit)
{
    size_t most = held.count + stored.count < limit ? held.count + stored.count : limit;
    struct infos merged = {alloc_resize(NULL, most, sizeof *merged.list), 0};
    for (size_t h = 0, s = 0; merged.count < most;) {
        if (h < held.count && (s == stored.count || held.list[h].id >= stored.list[s].id)) {
            s += s < stored.count && stored.list[s].id == held.list[h].id;
            merged.list[merged.count++] = held.list[h++];
        } else if (s < stored.count) {
            merged.list[merged.count++] = stored.list[s++];
        } else {
            break;
        }
    }
    return merged;
}

/* If the disk fails, what is live is still worth serving. */
static void finish_list(struct store *store, struct task *task, int status)
{
    struct search *search = (struct search *)task;
    /* Nothing older than a full page from the disk can be on this one. */
    bool is_full = search->found.count == search->limit;
    uint64_t after = is_full ? search->found.list[search->limit - 1].id - 1 : search->after;
    struct infos held =
        list_in_memory(store->model, &search->selector, after, search->before, search->limit);
    struct infos page = merge(sorted(held), search->found, search->limit);
    if (status != 0)
        store_read_failed(store);
    search->on_list(search->context, page.count > 0 ? 0 : status, page.list, page.count);
    free(held.list);
    free(page.list);
    search_destroy(search);
}

/* False, with no call, unless the jobs that are newer than any on disk only fill the page. */
static bool list_without_disk(struct store *store, const struct job_selector *selector,
                              uint64_t before, size_t limit, store_list_callback *callback,
                              void *context)
{
    if (store->model->job_count < limit)
        return false;
    struct infos held = list_in_memory(store->model, selector, store->newest_left, before, limit);
    bool is_full = held.count >= limit;
    if (is_full)
        callback(context, 0, sorted(held).list, limit);
    free(held.list);
    return is_full;
}

void store_list_jobs(struct store *store, const struct job_selector *selector, uint64_t before,
                     size_t limit, store_list_callback *callback, void *context)
{
    if (list_without_disk(store, selector, before, limit, callback, context))
        return;
    struct search *search = search_create(store, selector, before, limit, context);
    search->task = (struct task){.run = list_stored, .finish = finish_list};
    search->on_list = callback;
    store_enqueue(store, &search->task);
}
