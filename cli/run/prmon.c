#include "cli/run/prmon.h"

#include <cJSON.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/run/hardware.h"
#include "proto/identity.h"

/* After Time and wtime, in prmon's order. */
static const struct column {
    const char *name;
    enum usage_field field;
} columns[] = {
    {"pss", USAGE_PSS_KB},        {"rss", USAGE_RSS_KB},
    {"swap", USAGE_SWAP_KB},      {"vmem", USAGE_VMEM_KB},
    {"rchar", USAGE_RCHAR_BYTES}, {"read_bytes", USAGE_READ_BYTES},
    {"wchar", USAGE_WCHAR_BYTES}, {"write_bytes", USAGE_WRITE_BYTES},
    {"rx_bytes", USAGE_RX_BYTES}, {"rx_packets", USAGE_RX_PACKETS},
    {"tx_bytes", USAGE_TX_BYTES}, {"tx_packets", USAGE_TX_PACKETS},
    {"stime", USAGE_SYSTEM_NS},   {"utime", USAGE_USER_NS},
    {"nprocs", USAGE_PROCESSES},  {"nthreads", USAGE_THREADS},
};

enum { COLUMN_COUNT = sizeof columns / sizeof columns[0], ROW_BYTES = 512, SUFFIX_BYTES = 16 };

int prmon_expand(const char *pattern, const char *host, int rank, char path[PATH_MAX])
{
    size_t size = 0;
    path[0] = '\0';
    for (const char *next = pattern; *next && size < PATH_MAX; next++) {
        char *out = path + size;
        if (*next != '%' || *++next == '%')
            size += (size_t)snprintf(out, PATH_MAX - size, "%c", *next);
        else if (*next == 'h')
            size += (size_t)snprintf(out, PATH_MAX - size, "%s", host);
        else if (*next == 'r')
            size += (size_t)snprintf(out, PATH_MAX - size, "%d", rank < 0 ? 0 : rank);
        else
            return -EINVAL;
    }
    return size < PATH_MAX ? 0 : -ENAMETOOLONG;
}

static int write_all(int fd, const char *text, size_t size, off_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = pwrite(fd, text + done, size - done, offset + (off_t)done);
        if (put <= 0)
            return put < 0 ? -errno : -EIO;
        done += (size_t)put;
    }
    return 0;
}

/* A row that does not fit on the disk is taken back whole. */
static int append_row(struct prmon *prmon, char *row, int size)
{
    row[size++] = '\n';
    int error = write_all(prmon->table, row, (size_t)size, prmon->table_size);
    if (!error)
        prmon->table_size += size;
    else if (ftruncate(prmon->table, prmon->table_size) < 0)
        return -errno;
    return error;
}

static int create(const struct prmon *prmon, const char *suffix)
{
    char name[sizeof prmon->name + SUFFIX_BYTES];
    snprintf(name, sizeof name, "%s%s", prmon->name, suffix);
    int fd =
        openat(prmon->folder, name, O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK | O_CLOEXEC, 0666);
    return fd < 0 ? -errno : fd;
}

static int open_table(struct prmon *prmon, const char *prefix)
{
    char path[PATH_MAX], host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    int error = prmon_expand(prefix, host, identity_rank(), path);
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
    int fd = create(prmon, ".txt");
    if (fd < 0)
        return fd;
    prmon->table = fd;
    char row[ROW_BYTES];
    int size = sprintf(row, "Time\twtime");
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        size += sprintf(row + size, "\t%s", columns[i].name);
    return append_row(prmon, row, size);
}

static bool is_time(enum usage_field field)
{
    return field == USAGE_USER_NS || field == USAGE_SYSTEM_NS;
}

static int64_t shown(const struct prmon *prmon, enum usage_field field)
{
    return prmon->last.values[field] / (is_time(field) ? NS_PER_S : 1);
}

static int64_t elapsed_ns(const struct prmon *prmon)
{
    return larger(prmon->last.time_ns - prmon->start_ns, 1);
}

static int write_row(struct prmon *prmon)
{
    char row[ROW_BYTES];
    int size =
        sprintf(row, "%" PRId64 "\t%" PRId64, (int64_t)time(NULL), elapsed_ns(prmon) / NS_PER_S);
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        size += sprintf(row + size, "\t%" PRId64, shown(prmon, columns[i].field));
    return append_row(prmon, row, size);
}

/* cJSON would spoil a large integer, and print many more decimals than prmon. */
static void add_integer(cJSON *object, const char *name, int64_t value)
{
    char text[32];
    snprintf(text, sizeof text, "%" PRId64, value);
    cJSON_AddRawToObject(object, name, text);
}

static void add_mean(cJSON *object, const char *name, double sum, double weight)
{
    char text[64];
    snprintf(text, sizeof text, "%.3f", weight > 0 ? sum / weight : 0);
    cJSON_AddRawToObject(object, name, text);
}

static char *print_summary(const struct prmon *prmon)
{
    cJSON *summary = cJSON_CreateObject();
    cJSON *means = cJSON_AddObjectToObject(summary, "Avg");
    cJSON_AddItemReferenceToObject(summary, "HW", prmon->hardware);
    cJSON *peaks = cJSON_AddObjectToObject(summary, "Max");
    cJSON_AddStringToObject(cJSON_AddObjectToObject(summary, "prmon"), "Version",
                            "millimon " MILLIMON_VERSION_STRING);
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        enum usage_field field = columns[i].field;
        bool level = field < USAGE_FIRST_TOTAL;
        add_integer(peaks, columns[i].name, level ? prmon->peak[field] : shown(prmon, field));
        if (level)
            add_mean(means, columns[i].name, prmon->weighted[field], prmon->weight[field]);
        else if (!is_time(field))
            add_mean(means, columns[i].name, (double)shown(prmon, field),
                     (double)elapsed_ns(prmon) / (double)NS_PER_S);
    }
    add_integer(peaks, "wtime", elapsed_ns(prmon) / NS_PER_S);
    char *text = cJSON_Print(summary);
    cJSON_Delete(summary);
    return text;
}

static int replace_summary(const struct prmon *prmon, const char *text)
{
    char draft[sizeof prmon->name + SUFFIX_BYTES], name[sizeof draft];
    snprintf(draft, sizeof draft, "%s.json.new", prmon->name);
    snprintf(name, sizeof name, "%s.json", prmon->name);
    int fd = create(prmon, ".json.new");
    if (fd < 0)
        return fd;
    int error = write_all(fd, text, strlen(text), 0);
    if (close(fd) < 0 && !error)
        error = -errno;
    if (!error && renameat(prmon->folder, draft, prmon->folder, name) < 0)
        error = -errno;
    if (error)
        unlinkat(prmon->folder, draft, 0);
    return error;
}

static int write_summary(const struct prmon *prmon)
{
    char *text = print_summary(prmon);
    int error = text ? replace_summary(prmon, text) : -ENOMEM;
    free(text);
    return error;
}

int prmon_open(struct prmon *prmon, const char *prefix, int64_t start_ns, int64_t interval_ns)
{
    *prmon = (struct prmon){
        .folder = -1,
        .table = -1,
        .start_ns = start_ns,
        .interval_ns = interval_ns,
        .last.time_ns = sample_now_ns(),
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
    prmon->peak[USAGE_RSS_KB] = larger(prmon->peak[USAGE_RSS_KB], rss_kb);
}

/* Means are weighted by time, since the first samples come faster. */
static void take(struct prmon *prmon, const struct sample *sample)
{
    bool alive = sample->values[USAGE_PROCESSES] > 0;
    double span_ns = (double)(sample->time_ns - prmon->last.time_ns);
    prmon->last.time_ns = sample->time_ns;
    for (int field = alive ? 0 : USAGE_FIRST_TOTAL; field < USAGE_FIELDS; field++)
        if (sample_has(sample, field))
            sample_set(&prmon->last, field, sample->values[field]);
    for (int field = 0; field < USAGE_FIRST_TOTAL; field++) {
        if (!sample_has(&prmon->last, field))
            continue;
        prmon->peak[field] = larger(prmon->peak[field], prmon->last.values[field]);
        prmon->weighted[field] += span_ns * (double)prmon->last.values[field];
        prmon->weight[field] += span_ns;
    }
}

void prmon_add(struct prmon *prmon, const struct sample *sample, bool last)
{
    if (prmon->table < 0)
        return;
    take(prmon, sample);
    if (!last && sample->time_ns - prmon->row_ns < prmon->interval_ns * 3 / 4 && prmon->row_ns)
        return;
    prmon->row_ns = sample->time_ns;
    int row_error = write_row(prmon), summary_error = write_summary(prmon);
    if (!prmon->error)
        prmon->error = row_error ? row_error : summary_error;
}
