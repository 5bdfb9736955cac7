#include "cli/observe/prmon.h"

#include <cJSON.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/files/atomic_file.h"
#include "cli/files/pattern.h"
#include "cli/observe/tree/hardware.h"
#include "common/clock.h"
#include "proto/sender/identity.h"

enum { SUFFIX_BYTES = 16 };

/* A row that does not fit on the disk is taken back whole. */
static int append_row(struct prmon *prmon, const char *row)
{
    size_t size = strlen(row);
    int error = atomic_file_write(prmon->table, row, size);
    if (!error)
        prmon->table_size += (off_t)size;
    else if (ftruncate(prmon->table, prmon->table_size) < 0)
        return -errno;
    return error;
}

static int open_table(struct prmon *prmon, const char *prefix)
{
    char path[PATH_MAX], host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    int error = pattern_expand(prefix, host, identity_rank(), path);
    if (error)
        return error;
    char *slash = strrchr(path, '/');
    char *name = slash ? slash + 1 : path;
    if (strlen(name) > NAME_MAX - SUFFIX_BYTES)
        return -ENAMETOOLONG;
    memcpy(prmon->name, name, strlen(name) + 1);
    *name = '\0';
    if ((prmon->folder = open(slash ? path : ".", O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
        return -errno;
    snprintf(path, sizeof path, "%s.txt", prmon->name);
    prmon->table = openat(prmon->folder, path,
                          O_WRONLY | O_APPEND | O_CREAT | O_TRUNC | O_NONBLOCK | O_CLOEXEC, 0666);
    if (prmon->table < 0)
        return -errno;
    return append_row(prmon, prmon_heading().text);
}

static int write_summary(const struct prmon *prmon)
{
    char name[sizeof prmon->name + SUFFIX_BYTES];
    snprintf(name, sizeof name, "%s.json", prmon->name);
    char *text = prmon_summary(&prmon->values, prmon->hardware);
    int error = text ? atomic_file_replace(prmon->folder, name, text, false) : -ENOMEM;
    free(text);
    return error;
}

int prmon_open(struct prmon *prmon, const char *prefix, int64_t start_ns, int64_t interval_ns)
{
    *prmon = (struct prmon){
        .folder = -1,
        .table = -1,
        .interval_ns = interval_ns,
        .values = {.start_ns = start_ns, .last.time_ns = clock_now_ns()},
    };
    if (!prefix)
        return 0;
    prmon->hardware = hardware_describe();
    int error = open_table(prmon, prefix);
    /* An earlier job's summary must not pass for this one's. */
    if (!error)
        error = write_summary(prmon);
    if (error)
        prmon_close(prmon);
    return error;
}

void prmon_close(struct prmon *prmon)
{
    if (prmon->table >= 0)
        close(prmon->table);
    if (prmon->folder >= 0)
        close(prmon->folder);
    cJSON_Delete(prmon->hardware);
    prmon->table = prmon->folder = -1;
    prmon->hardware = NULL;
}

void prmon_raise_rss(struct prmon *prmon, int64_t rss_kb)
{
    prmon->values.peak[USAGE_RSS_KB] = max_i64(prmon->values.peak[USAGE_RSS_KB], rss_kb);
}

void prmon_add(struct prmon *prmon, const struct sample *sample, bool last)
{
    if (prmon->table < 0)
        return;
    prmon_take(&prmon->values, sample);
    if (!last && sample->time_ns - prmon->row_ns < prmon->interval_ns * 3 / 4 && prmon->row_ns)
        return;
    prmon->row_ns = sample->time_ns;
    int row_error = append_row(prmon, prmon_row(&prmon->values, time(NULL)).text);
    int summary_error = write_summary(prmon);
    if (!prmon->error)
        prmon->error = row_error ? row_error : summary_error;
}
