#include "daemon/model/jobs/parts/tasks.h"

#include <stdlib.h>

#include "common/alloc.h"
#include "proto/frames/frame.h"

/* Until there are so many, threads that have ended stay listed. */
enum { FEW_TASKS = 256 };

struct kernel_task *tasks_find(const struct tasks *tasks, uint32_t tid)
{
    for (size_t i = tasks->count; i-- > 0;)
        if (tasks->list[i].tid == tid)
            return &tasks->list[i];
    return NULL;
}

struct kernel_task *tasks_add(struct tasks *tasks, uint32_t tid, bool may_grow)
{
    size_t place = tasks->count < FEW_TASKS ? tasks->count : 0;
    while (place < tasks->count &&
           (tasks->list[place].state != TASK_ENDED || tasks->list[place].has_weights))
        place++;
    if (place == tasks->count && (!may_grow || place == FRAME_MAX_THREADS))
        return NULL;
    tasks->list = alloc_extend(tasks->list, &tasks->count, place + 1, sizeof *tasks->list);
    free(tasks->list[place].name);
    tasks->list[place] = (struct kernel_task){
        .tid = tid, .cpu_ns = UNMEASURED, .cpu_wait_ns = UNMEASURED, .changed = true};
    return &tasks->list[place];
}

const char *task_state_name(const struct kernel_task *task)
{
    switch (task->state) {
    case 0:
        return NULL;
    case 'R':
        return "running";
    case 'D':
        return "disk";
    case 'T':
    case 't':
        return "stopped";
    case 'Z':
    case TASK_ENDED:
        return "ended";
    default:
        return "sleeping";
    }
}

#define TASK(member) FIELD(struct kernel_task, member)

static const struct field fields[] = {
    TASK(tid),         TASK(state),    TASK(name),    TASK(cpu_ns),  TASK(cpu_wait_ns),
    TASK(has_weights), TASK(first_ms), TASK(last_ms), TASK(samples), {0}};

/* Each follows its place plus one. */
static void save(void *part, struct saving *saving)
{
    struct tasks *tasks = part;
    for (size_t i = 0; i < tasks->count; i++) {
        if (saving->scope == SAVE_CHANGES && !tasks->list[i].changed)
            continue;
        bytes_put(saving->out, i + 1);
        fields_save(&tasks->list[i], fields, saving->out);
        tasks->list[i].changed &= saving->is_kept;
    }
}

static void load(void *part, struct loading *loading)
{
    struct tasks *tasks = part;
    while (reader_more(loading->in)) {
        size_t most = tasks->count + (tasks->count < FRAME_MAX_THREADS);
        size_t number = reader_bounded(loading->in, most);
        if (number == 0) {
            reader_fail(loading->in);
            return;
        }
        tasks->list = alloc_extend(tasks->list, &tasks->count, number, sizeof *tasks->list);
        fields_load(&tasks->list[number - 1], fields, loading->in);
    }
}

static void release(void *part)
{
    struct tasks *tasks = part;
    for (size_t i = 0; i < tasks->count; i++)
        free(tasks->list[i].name);
    free(tasks->list);
}

const struct part tasks_part = {.version = 1, .save = save, .load = load, .free = release};
