#include "cli/report/folders.h"

#include <errno.h>
#include <fts.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/client/job.h"
#include "cli/report/merge.h"
#include "cli/report/saved.h"
#include "cli/terminal/complain.h"

enum {
    MOST_LEVELS = 3, /* enough for DIR/%h/%r/FILE */
    /* As long as the daemon waits for more processes with a job's key. */
    JOIN_MS = 60000,
};

static void skip(struct shelf *shelf, const char *path, const char *cause)
{
    complain("skipping %s: %s", path, cause);
    shelf->skipped++;
}

/* Ids start again when a node loses its history, so the lives must overlap too. */
static bool is_same_view(const struct part *a, const struct part *b)
{
    return a->id == b->id && a->start_ms <= b->until_ms && b->start_ms <= a->until_ms &&
           strcmp(a->host, b->host) == 0 && strcmp(a->socket, b->socket) == 0 &&
           strcmp(a->user, b->user) == 0 && strcmp(a->key, b->key) == 0;
}

static bool is_newer(const cJSON *a, const cJSON *b)
{
    double lead_ms = json_number(a, "saved_ms") - json_number(b, "saved_ms");
    int worse = merge_severity(json_at(a, "report.job")) - merge_severity(json_at(b, "report.job"));
    bool a_runs = job_is(json_at(a, "report.job"), "running");
    bool b_runs = job_is(json_at(b, "report.job"), "running");
    /* Without the daemon, each run knew only its own rank's end. */
    if (json_at(a, "report.notices.daemon") && json_at(b, "report.notices.daemon") && worse)
        return worse > 0;
    return lead_ms != 0 ? lead_ms > 0 : b_runs && !a_runs;
}

static bool grow(struct shelf *shelf)
{
    size_t capacity = 2 * shelf->capacity + 16;
    struct part *parts = reallocarray(shelf->parts, capacity, sizeof *parts);
    if (parts) {
        shelf->parts = parts;
        shelf->capacity = capacity;
    }
    return parts != NULL;
}

static void read_file(struct shelf *shelf, const char *path)
{
    struct figure cause = {"out of memory"};
    cJSON *document =
        shelf->count < shelf->capacity || grow(shelf) ? saved_read(path, &cause) : NULL;
    if (!document) {
        skip(shelf, path, cause.text);
        return;
    }
    const cJSON *job = json_at(document, "report.job");
    struct part part = {
        .document = document,
        .host = json_string(job, "host"),
        .socket = json_string(document, "socket"),
        .user = json_string(job, "user"),
        .key = json_string(job, "key"),
        .id = json_number(job, "id"),
        .start_ms = json_number(job, "start_ms"),
        .until_ms = job_until_ms(document),
    };
    for (size_t i = 0; i < shelf->count; i++) {
        struct part *known = &shelf->parts[i];
        if (!is_same_view(known, &part))
            continue;
        bool replaces = is_newer(document, known->document);
        cJSON_Delete(replaces ? known->document : document);
        if (replaces)
            *known = part;
        return;
    }
    shelf->parts[shelf->count++] = part;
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

bool shelf_has_reports(const char *folder)
{
    FTS *walk = start_walk(folder);
    FTSENT *entry = next_entry(walk);
    while (entry && (entry->fts_info != FTS_F || entry->fts_level == 0 || !has_own_name(entry)))
        entry = next_entry(walk);
    if (walk)
        fts_close(walk);
    return entry != NULL;
}

void shelf_read(struct shelf *shelf, const char *path)
{
    FTS *walk = start_walk(path);
    if (!walk) {
        skip(shelf, path, strerror(errno));
        return;
    }
    for (FTSENT *entry; (entry = next_entry(walk));) {
        if (entry->fts_info == FTS_DNR)
            skip(shelf, entry->fts_path, strerror(entry->fts_errno));
        else
            read_file(shelf, entry->fts_path);
    }
    fts_close(walk);
}

static int compare_keys(const struct part *a, const struct part *b)
{
    int order = strcmp(a->user, b->user);
    return order ? order : strcmp(a->key, b->key);
}

static int compare_parts(const void *left, const void *right)
{
    const struct part *a = left, *b = right;
    int order = compare_keys(a, b);
    if (!order)
        order = (a->start_ms > b->start_ms) - (a->start_ms < b->start_ms);
    return order ? order : strcmp(a->host, b->host);
}

void shelf_sort(struct shelf *shelf)
{
    if (shelf->count)
        qsort(shelf->parts, shelf->count, sizeof *shelf->parts, compare_parts);
}

/* A daemon would have joined the two if they were one job. */
static bool repeats_daemon(const struct part *first, const struct part *next)
{
    for (const struct part *part = first; part < next; part++)
        if (strcmp(part->host, next->host) == 0 && strcmp(part->socket, next->socket) == 0)
            return true;
    return false;
}

/* A key comes back when a job is queued again, or run again by hand. */
size_t shelf_job_length(const struct shelf *shelf, size_t first)
{
    const struct part *start = &shelf->parts[first], *next = start + 1;
    double until_ms = start->until_ms;
    for (; next < shelf->parts + shelf->count && start->key[0] && compare_keys(start, next) == 0 &&
           next->start_ms <= until_ms + JOIN_MS && !repeats_daemon(start, next);
         next++)
        until_ms = fmax(until_ms, next->until_ms);
    return (size_t)(next - start);
}

void shelf_free(struct shelf *shelf)
{
    for (size_t i = 0; i < shelf->count; i++)
        cJSON_Delete(shelf->parts[i].document);
    free(shelf->parts);
}
