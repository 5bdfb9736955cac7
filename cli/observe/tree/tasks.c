#include "cli/observe/tree/tasks.h"

#include <errno.h>
#include <stdio.h>

#include "common/alloc.h"
#include "proto/sender/sources.h"
#include "proto/shared/footprint.h"

/* False on a kernel that keeps no such figures. */
static bool read_schedstat(const struct member *process, pid_t tid, int64_t *cpu_ns,
                           int64_t *wait_ns)
{
    char path[48], text[128];
    const char *at = text;
    int64_t turns = 0;
    snprintf(path, sizeof path, "task/%d/schedstat", tid);
    return procfs_read(process->files[FILE_FOLDER], path, text, sizeof text) > 0 &&
           parse_number(&at, cpu_ns) && parse_number(&at, wait_ns) && parse_number(&at, &turns);
}

int64_t tasks_cpu_ns(const struct member *process, pid_t tid)
{
    int64_t cpu_ns, wait_ns;
    return read_schedstat(process, tid, &cpu_ns, &wait_ns) ? cpu_ns : UNMEASURED;
}

/* `status` starts with the name, in which the kernel has escaped any line break. */
static void take_status(struct thread_reading *thread, const char *text)
{
    const char *name = strchr(text, '\t'), *state = strstr(text, "\nState:\t");
    if (!name || !state)
        return;
    snprintf(thread->name, sizeof thread->name, "%.*s", (int)strcspn(name + 1, "\n"), name + 1);
    thread->state = state[strlen("\nState:\t")];
}

static void read_thread(struct member *process, struct thread_reading *thread, int64_t *read_cpu_ns)
{
    char path[48], text[PARSE_STATUS_BYTES];
    struct thread_reading before = *thread;
    snprintf(path, sizeof path, "task/%d/status", thread->tid);
    ssize_t length = procfs_read(process->files[FILE_FOLDER], path, text, sizeof text);
    uint64_t found = sources_read_text(FROM_THREADS, text, thread->totals.values);
    if (read_schedstat(process, thread->tid, &thread->cpu_ns,
                       &thread->totals.values[USAGE_CPU_WAIT_NS]))
        found |= BIT(USAGE_CPU_WAIT_NS);
    process->thread_metrics |= found;
    while (found) {
        unsigned field = take_bit(&found);
        process->account.own.values[field] +=
            max_i64(thread->totals.values[field] - before.totals.values[field], 0);
    }
    *read_cpu_ns += max_i64(thread->cpu_ns - max_i64(before.cpu_ns, 0), 0);
    take_status(thread, text);
    if (length == -ENOENT || length == -ESRCH)
        thread->state = 'X';
    if (strcmp(thread->name, LIBRARY_HELPER_NAME) == 0)
        process->helper_tid = thread->state == 'X' ? 0 : thread->tid;
    thread->is_new |=
        thread->cpu_ns != before.cpu_ns || thread->state != before.state || thread->cpu_ns < 0;
}

static void note_thread(struct member *process, pid_t tid)
{
    struct thread_reading *thread;
    HASH_FIND_INT(process->threads, &tid, thread);
    if (thread)
        return;
    thread = alloc_copy(&(struct thread_reading){.tid = tid, .cpu_ns = UNMEASURED}, sizeof *thread);
    HASH_ADD_INT(process->threads, tid, thread);
}

bool tasks_read(struct member *process, int64_t *read_cpu_ns)
{
    process->threads_cpu_ns = process->read_cpu_ns;
    struct pids tids = {0};
    if (process->stat.threads > 1)
        procfs_threads(process->files[FILE_FOLDER], &tids);
    note_thread(process, process->pid);
    for (size_t i = 0; i < tids.count; i++)
        note_thread(process, tids.items[i]);
    free(tids.items);
    /* A listing can miss a thread while another ends. Forgotten for that, it would count twice. */
    struct thread_reading *thread, *next;
    int64_t main_ns = UNMEASURED;
    HASH_ITER (hh, process->threads, thread, next) {
        if (thread->state == 'X' && !thread->is_new) {
            /* NOLINTNEXTLINE(clang-analyzer-*): it cannot see that only the head has no `prev` */
            HASH_DEL(process->threads, thread);
            free(thread);
            continue;
        }
        if (thread->state != 'X')
            read_thread(process, thread, read_cpu_ns);
        main_ns = thread->tid == process->pid ? thread->cpu_ns : main_ns;
    }
    /* If the main thread's time falls short of the whole, others have come and gone. */
    return process->stat.threads == 1 && !process->stat.has_waited &&
           main_ns >= process->read_cpu_ns;
}

void tasks_list(const struct member *process, struct pids *tids)
{
    size_t kept = tids->count;
    procfs_threads(process->files[FILE_FOLDER], tids);
    for (size_t i = kept; i < tids->count; i++)
        if (tids->items[i] != process->helper_tid)
            tids->items[kept++] = tids->items[i];
    tids->count = kept;
}
