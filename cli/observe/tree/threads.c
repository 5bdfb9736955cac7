#include "cli/observe/tree/threads.h"

#include <errno.h>
#include <stdio.h>
#include <uthash.h>

#include "proto/sender/sources.h"

struct thread_reading {
    pid_t tid;
    struct totals totals;
    UT_hash_handle hh;
};

/* False if the thread is gone. */
static bool add_gain(struct thread_reading *thread, int folder, struct totals *sum)
{
    char path[48], text[PARSE_STATUS_BYTES];
    snprintf(path, sizeof path, "task/%d/status", thread->tid);
    ssize_t length = procfs_read(folder, path, text, sizeof text);
    struct totals before = thread->totals;
    for (uint64_t found = sources_read_text(FROM_THREADS, text, thread->totals.values); found;) {
        unsigned field = take_bit(&found);
        sum->values[field] += max_i64(thread->totals.values[field] - before.values[field], 0);
    }
    return length != -ENOENT && length != -ESRCH;
}

void threads_add_gains(struct thread_reading **known, int folder, const struct pids *tids,
                       struct totals *sum)
{
    struct thread_reading *thread, *next;
    for (size_t i = 0; i < tids->count; i++) {
        HASH_FIND_INT(*known, &tids->items[i], thread);
        if (!thread && (thread = calloc(1, sizeof *thread))) {
            thread->tid = tids->items[i];
            HASH_ADD_INT(*known, tid, thread);
        }
    }
    /* A listing can miss a thread while another ends. Forgotten for that, it would count twice. */
    HASH_ITER (hh, *known, thread, next) {
        if (!add_gain(thread, folder, sum)) {
            /* NOLINTNEXTLINE(clang-analyzer-*): it cannot see that only the head has no `prev` */
            HASH_DEL(*known, thread);
            free(thread);
        }
    }
}

void threads_free(struct thread_reading **known)
{
    struct thread_reading *thread = *known;
    HASH_CLEAR(hh, *known);
    for (struct thread_reading *next; thread; thread = next) {
        next = thread->hh.next;
        free(thread);
    }
}
