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
#include "cli/observe/tree/procfs.h"
#include "cli/terminal/complain.h"
#include "common/clock.h"
#include "proto/sender/identity.h"
#include "proto/sender/parse.h"

enum { SUFFIX_BYTES = 16, TEXT_BYTES = 4096 };

static void describe_cpu(cJSON *cpu)
{
    static const char model_key[] = "model name\t: ";
    char text[TEXT_BYTES];
    procfs_read(AT_FDCWD, "/proc/cpuinfo", text, sizeof text);
    int64_t count = sysconf(_SC_NPROCESSORS_CONF), siblings, cores;
    cJSON_AddNumberToObject(cpu, "CPUs", (double)count);
    if (parse_keyed(text, "siblings\t:", &siblings) && parse_keyed(text, "cpu cores\t:", &cores) &&
        siblings > 0 && cores > 0) {
        int64_t sockets = (count + siblings - 1) / siblings, threads = siblings / cores;
        cJSON_AddNumberToObject(cpu, "Sockets", (double)sockets);
        cJSON_AddNumberToObject(cpu, "CoresPerSocket", (double)cores);
        cJSON_AddNumberToObject(cpu, "ThreadsPerCore", (double)threads);
    }
    char *model = strstr(text, model_key);
    if (model) {
        model[strcspn(model, "\n")] = '\0';
        cJSON_AddStringToObject(cpu, "ModelName", model + strlen(model_key));
    }
}

/* The summary's HW object, without what /proc does not tell. */
static cJSON *describe_hardware(void)
{
    cJSON *hardware = cJSON_CreateObject();
    describe_cpu(cJSON_AddObjectToObject(hardware, "cpu"));
    char text[TEXT_BYTES];
    int64_t total_kb;
    procfs_read(AT_FDCWD, "/proc/meminfo", text, sizeof text);
    if (parse_keyed(text, "MemTotal:", &total_kb))
        cJSON_AddNumberToObject(cJSON_AddObjectToObject(hardware, "mem"), "MemTotal",
                                (double)total_kb);
    return hardware;
}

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

static int open_table(struct prmon *prmon)
{
    char path[PATH_MAX], host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    int error = pattern_expand(prmon->prefix, host, identity_rank(), path);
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

static void complain_once(struct prmon *prmon, int error)
{
    if (error && !prmon->failed)
        complain("cannot write the files of --prmon %s: %s", prmon->prefix, strerror(-error));
    prmon->failed |= error != 0;
}

void prmon_open(struct prmon *prmon, const char *prefix, int64_t start_ns, int64_t interval_ns)
{
    *prmon = (struct prmon){.prefix = prefix,
                            .interval_ns = interval_ns,
                            .values = {.start_ns = start_ns, .last.time_ns = clock_now_ns()}};
    if (!prefix)
        return;
    prmon->hardware = describe_hardware();
    int error = open_table(prmon);
    /* An earlier job's summary must not pass for this one's. */
    complain_once(prmon, error ? error : write_summary(prmon));
    prmon->is_open = !prmon->failed;
}

void prmon_add(struct prmon *prmon, const struct sample *sample, int64_t peak_rss_kb, bool last)
{
    if (!prmon->is_open)
        return;
    prmon->values.peak[USAGE_RSS_KB] = peak_rss_kb;
    prmon_take(&prmon->values, sample);
    if (!last && sample->time_ns - prmon->row_ns < prmon->interval_ns * 3 / 4 && prmon->row_ns)
        return;
    prmon->row_ns = sample->time_ns;
    complain_once(prmon, append_row(prmon, prmon_row(&prmon->values, time(NULL)).text));
    complain_once(prmon, write_summary(prmon));
}
