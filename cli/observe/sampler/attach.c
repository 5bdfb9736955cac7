#include "cli/observe/sampler/attach.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "common/clock.h"

enum { ATTEMPTS = 5 };

/* The kernel may refuse some threads alone, such as those of a setuid child. */
static int attach_threads(struct rings *rings, const struct pids *tids, int64_t period_ns,
                          size_t *refused)
{
    int error = perf_open(rings, rings_fd_share()), refusal = 0;
    for (size_t i = 0; !error && i < tids->count; i++) {
        error = perf_attach(rings, tids->items[i], period_ns, PERF_FROM_NOW);
        if (error == -EACCES || error == -EPERM) {
            refusal = error;
            ++*refused;
        }
        if (error == refusal || error == -ESRCH)
            error = 0;
    }
    return error || rings->fd_count ? error : refusal;
}

static int compare_pids(const void *left, const void *right)
{
    return *(const pid_t *)left - *(const pid_t *)right;
}

static size_t count_new(struct pids *before, const struct pids *after)
{
    if (!before->count)
        return after->count;
    qsort(before->items, before->count, sizeof(pid_t), compare_pids);
    size_t count = 0;
    for (size_t i = 0; i < after->count; i++)
        count +=
            !bsearch(after->items + i, before->items, before->count, sizeof(pid_t), compare_pids);
    return count;
}

/* Through a thread, since the process's own files are empty once its main thread has left. */
static void read_mappings(struct collector *collector, uint32_t pid, pid_t tid)
{
    char path[64], program[PATH_MAX] = "", *line = NULL;
    snprintf(path, sizeof path, "/proc/%d/maps", tid);
    FILE *in = fopen(path, "re");
    if (!in)
        return;
    /* A long job's program may have been rebuilt since it started, but this link still opens it. */
    snprintf(path, sizeof path, "/proc/%d/exe", tid);
    bool has_program = readlink(path, program, sizeof program - 1) > 0;
    for (size_t size = 0; getline(&line, &size, in) > 0;) {
        struct mapping mapping;
        line[strcspn(line, "\n")] = '\0';
        const char *name = spaces_parse_mapping(line, &mapping);
        if (!name)
            continue;
        mapping.module = has_program && strcmp(name, program) == 0
                             ? modules_find_through(&collector->modules, name, path)
                             : modules_find(&collector->modules, name);
        spaces_map(&collector->spaces, pid, mapping);
    }
    free(line);
    fclose(in);
    spaces_keep(&collector->spaces, pid);
}

/* A thread that starts meanwhile may or may not inherit the events. Its own would then count it
 * twice, so it all starts over. */
int attach_tree(struct rings *rings, struct collector *collector, struct tree *tree,
                int64_t period_ns, size_t *missed)
{
    struct pids before = {0}, after = {0};
    int error = 0;
    size_t started = 1;
    for (int attempt = 0; !error && started && attempt < ATTEMPTS; attempt++) {
        rings_close(rings);
        *missed = 0;
        tree_threads(tree, &before);
        error = attach_threads(rings, &before, period_ns, missed);
        tree_scan(tree, clock_now_ns());
        tree_threads(tree, &after);
        *missed += started = count_new(&before, &after);
    }
    /* Only now, so that whatever is mapped later has a record. */
    for (struct member *process = tree->processes; process && !error; process = process->hh.next) {
        after.count = 0;
        procfs_threads(process->files[FILE_FOLDER], &after);
        if (after.count)
            read_mappings(collector, (uint32_t)process->pid,
                          after.items[process->stat.state == 'Z' && after.count > 1]);
    }
    free(before.items);
    free(after.items);
    return error;
}
