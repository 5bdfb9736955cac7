#include "daemon/model/jobs/queries/region_table.h"

#include <stdlib.h>

#include "common/alloc.h"
#include "daemon/model/jobs/model.h"

/* The process whose streams are being added to a row, and its time there. */
struct user {
    const struct process *process;
    uint64_t total_ns;
};

static void count_user(struct region_figures *row, struct user *user)
{
    const struct process *process = user->process;
    if (!process)
        return;
    struct extreme own = {user->total_ns, process_who(process), process->folded > 0};
    spread_add(&row->users,
               (struct spread){own.is_sum ? process->folded : 1, own.total_ns, own, own, false});
}

static void add_stream(struct region_list *list, struct user **users, const struct stream *stream)
{
    list->errors += stream->errors;
    for (size_t i = 0; i < stream->region_count; i++) {
        const struct region *region = &stream->regions[i];
        if (region->totals.count == 0 && region->totals.open_ns == 0)
            continue;
        size_t held = list->count;
        struct region_figures *row = region_list_row(list, stream_region_name(stream, i));
        *users = alloc_extend(*users, &held, list->count, sizeof **users);
        struct user *user = *users + (row - list->rows);
        if (user->process != stream->process) {
            count_user(row, user);
            *user = (struct user){stream->process, 0};
        }
        user->total_ns += region->totals.total_ns;
        region_merge(&row->region, region);
    }
}

struct region_list region_table_collect(struct process *const *processes, size_t count)
{
    struct region_list list = {0};
    struct user *users = NULL;
    for (size_t p = 0; p < count; p++) {
        job_give_way(processes[p]->job);
        for (size_t s = 0; s < processes[p]->stream_count; s++)
            add_stream(&list, &users, processes[p]->streams[s]);
    }
    for (size_t i = 0; users && i < list.count; i++)
        count_user(&list.rows[i], &users[i]);
    free(users);
    region_list_sort(&list);
    return list;
}

struct region_list region_table_build(const struct job *job, struct process *process)
{
    if (process)
        return region_table_collect(&process, 1);
    if (!job->overview)
        return region_table_collect(job->processes, job->process_count);
    struct region_list list = {0};
    region_list_merge(&list, &job->overview->regions);
    region_list_sort(&list);
    return list;
}
