#include "cli/report/folders.h"

#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>

#include "cli/terminal/complain.h"
#include "common/alloc.h"
#include "daemon/model/jobs/model.h"
#include "daemon/model/jobs/nodes.h"

enum { MOST_LEVELS = 3 }; /* enough for DIR/%h/%r/FILE */

static void skip(struct folders *folders, const char *path, const char *cause)
{
    complain("skipping %s: %s", path, cause);
    folders->skipped++;
}

static int64_t start_ms(const struct saved *node)
{
    return node->job->info.life.start_ms;
}

static int64_t until_ms(const struct saved *node)
{
    return job_until(node->job, &node->job->info.life, 0);
}

static int compare_keys(const struct saved *left, const struct saved *right)
{
    const struct job_info *a = &left->job->info, *b = &right->job->info;
    int order = strcmp(a->user, b->user);
    return order ? order : strcmp(a->key ? a->key : "", b->key ? b->key : "");
}

static bool may_share_a_rank(const struct job *a, const struct job *b)
{
    for (size_t i = 0; i < a->process_count; i++) {
        for (size_t j = 0; j < b->process_count; j++) {
            const struct process *ours = a->processes[i], *theirs = b->processes[j];
            if (ours->folded || theirs->folded || ours->rank < 0 || theirs->rank < 0 ||
                ours->rank == theirs->rank)
                return true;
        }
    }
    return !a->process_count || !b->process_count;
}

/* Ranks in containers can each have a daemon of their own, all at one path. */
static bool is_same_daemon(const struct saved *a, const struct saved *b)
{
    return strcmp(a->job->info.host, b->job->info.host) == 0 && strcmp(a->socket, b->socket) == 0 &&
           may_share_a_rank(a->job, b->job);
}

/* A job that is alone is known by its run. Otherwise ids start again when a node loses its history,
 * so the lives must overlap too. */
static bool is_same_view(const struct saved *a, const struct saved *b)
{
    if (a->job->alone || b->job->alone)
        return memcmp(a->job->family, b->job->family, FRAME_ID_BYTES) == 0;
    return a->job->info.id == b->job->info.id && is_same_daemon(a, b) &&
           start_ms(a) <= until_ms(b) && start_ms(b) <= until_ms(a) && compare_keys(a, b) == 0;
}

static bool is_newer(const struct saved *a, const struct saved *b)
{
    const struct life *ours = &a->job->info.life, *theirs = &b->job->info.life;
    int worse = nodes_severity(ours) - nodes_severity(theirs);
    /* Without the daemon, each run knew only its own rank's end. */
    if (saved_outlived_daemon(a) && saved_outlived_daemon(b) && worse)
        return worse > 0;
    if (a->saved_ms != b->saved_ms)
        return a->saved_ms > b->saved_ms;
    return theirs->state == STATE_RUNNING && ours->state != STATE_RUNNING;
}

static void read_file(struct folders *folders, const char *path)
{
    struct figure cause;
    struct saved node;
    if (!saved_read(&node, path, &cause)) {
        skip(folders, path, cause.text);
        return;
    }
    if (cause.text[0])
        complain("reading only a part of %s: %s", path, cause.text);
    for (size_t i = 0; i < folders->count; i++) {
        struct saved *known = &folders->nodes[i];
        if (!is_same_view(known, &node))
            continue;
        bool replaces = is_newer(&node, known);
        saved_free(replaces ? known : &node);
        if (replaces)
            *known = node;
        return;
    }
    folders->nodes = alloc_grow(folders->nodes, folders->count, sizeof node);
    folders->nodes[folders->count++] = node;
}

static bool has_own_name(const FTSENT *entry)
{
    return strncmp(entry->fts_name, SAVED_PREFIX, strlen(SAVED_PREFIX)) == 0;
}

/* The next file that may be a report, or the next thing that cannot be read. */
static FTSENT *next_entry(FTS *walk)
{
    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        bool hidden = entry->fts_level > 0 && entry->fts_name[0] == '.';
        const char *suffix = strrchr(entry->fts_name, '.');
        if (entry->fts_info == FTS_D && (hidden || entry->fts_level >= MOST_LEVELS))
            fts_set(walk, entry, FTS_SKIP);
        if (hidden || entry->fts_info == FTS_D || entry->fts_info == FTS_DP)
            continue;
        if (entry->fts_level == 0 || entry->fts_info == FTS_DNR)
            return entry;
        /* Folders below may hold the job's own results. */
        if (suffix && strcmp(suffix, SAVED_SUFFIX) == 0 &&
            (entry->fts_level == 1 || has_own_name(entry)))
            return entry;
    }
    return NULL;
}

static FTS *start_walk(const char *path)
{
    return fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR,
                    NULL);
}

bool folders_have_reports(const char *folder)
{
    FTS *walk = start_walk(folder);
    FTSENT *entry = next_entry(walk);
    while (entry && (entry->fts_info != FTS_F || entry->fts_level == 0 || !has_own_name(entry)))
        entry = next_entry(walk);
    if (walk)
        fts_close(walk);
    return entry != NULL;
}

static int compare_nodes(const void *left, const void *right)
{
    const struct saved *a = left, *b = right;
    int order = compare_keys(a, b);
    order = order ? order : COMPARE(a->job->alone, b->job->alone);
    order = order ? order : COMPARE(start_ms(a), start_ms(b));
    return order ? order : strcmp(a->job->info.host, b->job->info.host);
}

struct folders folders_read(char *const *paths)
{
    struct folders folders = {0};
    for (; *paths; paths++) {
        FTS *walk = start_walk(*paths);
        if (!walk) {
            skip(&folders, *paths, strerror(errno));
            continue;
        }
        for (FTSENT *entry; (entry = next_entry(walk));) {
            if (entry->fts_info == FTS_DNR)
                skip(&folders, entry->fts_path, strerror(entry->fts_errno));
            else
                read_file(&folders, entry->fts_path);
        }
        fts_close(walk);
    }
    if (folders.count)
        qsort(folders.nodes, folders.count, sizeof *folders.nodes, compare_nodes);
    return folders;
}

/* A daemon would have joined the two if they were one job. */
static bool repeats_daemon(const struct saved *first, const struct saved *next)
{
    for (const struct saved *node = first; node < next; node++)
        if (is_same_daemon(node, next))
            return true;
    return false;
}

/* A key comes back when a job is queued again, or run again by hand. Of those with one key, the
 * jobs that are alone come last. */
struct job *folders_next_job(const struct folders *folders, size_t *next)
{
    const struct saved *first = &folders->nodes[*next], *node = first;
    const char *key = first->job->info.key;
    struct job **jobs = NULL;
    size_t count = 0;
    int64_t latest_ms = until_ms(first);
    do {
        latest_ms = max_i64(latest_ms, until_ms(node));
        jobs = alloc_grow(jobs, count, sizeof(struct job *));
        jobs[count++] = node++->job;
    } while (++*next < folders->count && key && key[0] && !node->job->alone &&
             compare_keys(first, node) == 0 && start_ms(node) <= latest_ms + MODEL_REJOIN_MS &&
             !repeats_daemon(first, node));
    struct job *job = nodes_merge(jobs, count);
    free(jobs);
    return job;
}

void folders_free(struct folders *folders)
{
    for (size_t i = 0; i < folders->count; i++)
        saved_free(&folders->nodes[i]);
    free(folders->nodes);
}
