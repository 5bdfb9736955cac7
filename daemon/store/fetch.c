#include "daemon/store/fetch.h"

#include <errno.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "daemon/store/state.h"

/* The job goes on changing meanwhile, so a chunk is named, not pointed to. */
struct wish {
    uint64_t process, chunk, first;
    struct bytes rows;
};

struct fetch {
    struct task task;
    struct job *job;
    uint64_t job_id;
    store_job_callback *callback;
    void *context;
    struct wish *wishes;
    size_t count;
};

static bool list_wishes(struct store *store, struct task *task)
{
    (void)store;
    struct fetch *fetch = (struct fetch *)task;
    for (size_t p = 0; p < fetch->job->process_count; p++) {
        const struct process *process = fetch->job->processes[p];
        const struct events *events = &process->events;
        if (!events->waiting)
            continue;
        for (size_t i = events_search(events, events->wanted_from);
             i < events->chunk_count && events->chunks[i]->first <= events->wanted_to; i++) {
            struct chunk *chunk = events->chunks[i];
            if (chunk->wanted) {
                fetch->wishes = alloc_grow(fetch->wishes, fetch->count, sizeof *fetch->wishes);
                fetch->wishes[fetch->count++] =
                    (struct wish){process->index, chunk->id, chunk->first, {0}};
            }
            chunk->wanted = false;
        }
    }
    return true;
}

static int read_rows(void *context, struct database *database, sqlite3_stmt *row)
{
    struct reader rows;
    int status = database_blob(database, row, 0, &rows);
    if (status == 0)
        bytes_append(context, rows.at, (size_t)(rows.end - rows.at));
    return status;
}

static int read_wishes(struct database *database, struct task *task)
{
    struct fetch *fetch = (struct fetch *)task;
    for (size_t i = 0; i < fetch->count; i++) {
        struct wish *wish = &fetch->wishes[i];
        struct values key =
            VALUES(integer_value((int64_t)fetch->job_id), integer_value((int64_t)wish->process),
                   integer_value((int64_t)wish->chunk));
        if (database_query(database, GET_CHUNK, key, read_rows, &wish->rows) != 0)
            return -EIO;
        if (wish->rows.size == 0)
            return database_fail(database, "it is damaged: some events are missing");
    }
    return 0;
}

static void finish_fetch(struct store *store, struct task *task, int status)
{
    struct fetch *fetch = (struct fetch *)task;
    struct job *job = fetch->job;
    for (size_t i = 0; i < fetch->count; i++) {
        struct wish *wish = &fetch->wishes[i];
        size_t place = job_find_process(job, wish->process);
        if (place < job->process_count)
            events_supply(&job->processes[place]->events, wish->chunk, wish->first, &wish->rows);
        bytes_free(&wish->rows);
    }
    if (status != 0)
        store_read_failed(store);
    for (size_t i = 0; i < job->process_count; i++) {
        struct process *process = job->processes[i];
        if (!process->events.waiting)
            continue;
        process->events.waiting = false; /* whoever still lacks something asks again */
        if (status == 0 && process->events.inbox_count > 0 && events_settle(&process->events) == 0)
            process_touch(process);
    }
    if (fetch->callback &&
        fetch->callback(fetch->context, status, status == 0 ? job : NULL) == -EAGAIN && status == 0)
        fetch_events(store, job, fetch->callback, fetch->context);
    stored_of(job)->holds--;
    free(fetch->wishes);
    free(fetch);
}

void fetch_events(struct store *store, struct job *job, store_job_callback *callback, void *context)
{
    struct fetch *fetch = alloc_zeroed(1, sizeof *fetch);
    *fetch = (struct fetch){
        .task = {.prepare = list_wishes, .run = read_wishes, .finish = finish_fetch},
        .job = job,
        .job_id = job->info.id,
        .callback = callback,
        .context = context,
    };
    stored_of(job)->holds++;
    store_enqueue(store, &fetch->task);
}
