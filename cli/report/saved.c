#include "cli/report/saved.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/client/job.h"
#include "cli/files/atomic_file.h"
#include "cli/report/edit.h"
#include "cli/terminal/ranking.h"

#define FORMAT "millimon-report"

enum { VERSION = 1, MOST_MB = 64, WHOLE_PROCESSES = 128, MOST_TELLING = 1024, MOST_RANKED = 32 };

static bool is_telling(const cJSON *process)
{
    return json_at(process, "events.last") || json_count(process, "phases") > 0 ||
           json_count(process, "open_regions") > 0;
}

enum { BY_CPU, BY_RSS, BY_END, BY_FAILURE, RANKINGS };

static void rank_processes(const cJSON *processes, struct ranking rankings[RANKINGS])
{
    for (int i = 0; i < RANKINGS; i++)
        rankings[i] = (struct ranking){.limit = MOST_RANKED};
    const cJSON *process = NULL;
    cJSON_ArrayForEach (process, processes) {
        bool running = job_is(process, "running");
        ranking_offer(&rankings[BY_CPU], process, json_number(process, "cpu_s"));
        ranking_offer(&rankings[BY_RSS], process, json_number(process, "usage.peak.rss_kb"));
        ranking_offer(&rankings[BY_END], process,
                      running ? INFINITY : json_number(process, "end_ms"));
        if (job_is(process, "killed") || json_number(process, "exit_code") > 0)
            ranking_offer(&rankings[BY_FAILURE], process, job_is(process, "killed"));
    }
}

static bool is_ranked(const struct ranking rankings[RANKINGS], const cJSON *process)
{
    for (int i = 0; i < RANKINGS; i++)
        for (int j = 0; j < rankings[i].count; j++)
            if (rankings[i].best[j].item == process)
                return true;
    return false;
}

/* Keeps all that the page could show. */
static void fold_processes(cJSON *processes)
{
    if (!processes || cJSON_GetArraySize(processes) <= WHOLE_PROCESSES)
        return;
    struct ranking rankings[RANKINGS];
    rank_processes(processes, rankings);
    cJSON *others = cJSON_CreateObject();
    edit_number(others, "pid", 0);
    int telling = 0;
    for (cJSON *process = processes->child, *next; process; process = next) {
        next = process->next;
        if (!json_at(process, "folded") &&
            (is_ranked(rankings, process) || (is_telling(process) && telling++ < MOST_TELLING)))
            continue;
        edit_add(others, "folded", fmax(1, json_number(process, "folded")));
        edit_add(others, "cpu_s", json_number(process, "cpu_s"));
        edit_add(others, "busy_s", json_number(process, "busy_s"));
        cJSON_Delete(cJSON_DetachItemViaPointer(processes, process));
    }
    if (!json_at(others, "folded") || !cJSON_AddItemToArray(processes, others))
        cJSON_Delete(others);
}

void saved_prepare(cJSON *document, const char *socket, int64_t now_ms)
{
    static const char *const parts[] = {"report", "regions", "usage"};
    edit_text(document, "format", FORMAT);
    edit_number(document, "version", VERSION);
    edit_number(document, "saved_ms", (double)now_ms);
    edit_text(document, "socket", socket);
    /* The file starts with what it is, so that a cut one can still be recognised. */
    for (size_t i = 0; i < sizeof parts / sizeof parts[0]; i++)
        edit_set(document, parts[i], cJSON_DetachItemFromObjectCaseSensitive(document, parts[i]));
    fold_processes(edit_at(document, "report.processes"));
}

static void set_ending(cJSON *item, int wait_status, int64_t now_ms)
{
    bool killed = WIFSIGNALED(wait_status);
    edit_text(item, "state", killed ? "killed" : "finished");
    edit_number(item, killed ? "signal" : "exit_code",
                killed ? WTERMSIG(wait_status) : WEXITSTATUS(wait_status));
    edit_number(item, "end_ms", (double)now_ms);
}

void saved_add_ending(cJSON *document, pid_t root, int wait_status, int64_t now_ms)
{
    cJSON *report = edit_at(document, "report");
    cJSON *process = NULL;
    cJSON_ArrayForEach (process, edit_at(report, "processes"))
        if (json_number(process, "pid") == root && job_is(process, "running"))
            set_ending(process, wait_status, now_ms);
    /* One rank's success says nothing of the others. */
    if (wait_status == 0 && json_at(report, "imbalance"))
        return;
    char notice[160];
    snprintf(notice, sizeof notice, "it was gone before the job ended, so the figures are as of %s",
             format_date(job_until_ms(document)).text);
    edit_text(edit_at(report, "notices"), "daemon", notice);
    set_ending(edit_at(report, "job"), wait_status, now_ms);
    edit_number(edit_at(report, "cgroup"), "limit_in_s", NAN);
    edit_number(report, "wall_s", ((double)now_ms - json_number(report, "job.start_ms")) / 1000);
    edit_number(document, "saved_ms", (double)now_ms);
}

/* Other nodes may be making the same folders, so only opening the result can tell. */
static int open_folder(const char *folder)
{
    int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 || errno != ENOENT)
        return fd >= 0 ? fd : -errno;
    char path[PATH_MAX];
    int error = -ENOENT;
    for (size_t length = 1; folder[length - 1] && length < sizeof path; length++) {
        if (folder[length] && folder[length] != '/')
            continue;
        snprintf(path, sizeof path, "%.*s", (int)length, folder);
        if (mkdir(path, 0777) < 0 && errno != EEXIST && error == -ENOENT)
            error = -errno;
    }
    fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return fd >= 0 ? fd : error;
}

int saved_write(const char *folder, const char *name, const cJSON *document)
{
    int fd = open_folder(folder);
    if (fd < 0)
        return fd;
    char *text = cJSON_PrintUnformatted(document);
    int error = text ? atomic_file_replace(fd, name, text, true) : -ENOMEM;
    free(text);
    close(fd);
    return error;
}

static char *read_whole(int fd, size_t *size, struct figure *cause)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode)) {
        *cause = format_figure("it is not a regular file");
        return NULL;
    }
    if (status.st_size > (off_t)MOST_MB << 20) {
        *cause = format_figure("at %s it is past the limit of %d MiB",
                               format_bytes((double)status.st_size).text, MOST_MB);
        return NULL;
    }
    char *text = malloc((size_t)status.st_size + 1);
    ssize_t got = 0;
    while (text && (got = read(fd, text + *size, (size_t)status.st_size - *size)) > 0)
        *size += (size_t)got;
    if (!text || got < 0) {
        *cause = format_figure("%s", strerror(errno));
        free(text);
        return NULL;
    }
    text[*size] = '\0';
    return text;
}

/* Empty if nothing is wrong. */
static struct figure find_fault(const cJSON *document, const char *text, size_t size)
{
    double version = json_number(document, "version");
    if (size == 0)
        return format_figure("it is empty");
    if (!document && size > 1 && (!text[0] || !text[1] || (unsigned char)text[0] >= 0xfe))
        return format_figure("it is not UTF-8 text");
    if (!document && strstr(text, "\"" FORMAT "\""))
        return format_figure("it is cut short or damaged");
    if (!document)
        return format_figure("it is not JSON, or is cut short");
    if (strcmp(json_string(document, "format"), FORMAT) != 0)
        return format_figure("it is not a report of millimon run --output");
    if (version > VERSION)
        return format_figure("its version, %g, is newer than %d; upgrade millimon", version,
                             VERSION);
    if (version != VERSION ||
        !isfinite(json_number(document, "saved_ms") + job_until_ms(document)) ||
        !json_string(document, "report.job.state")[0] ||
        !cJSON_IsArray(json_at(document, "report.processes")))
        return format_figure("it is damaged: its version, times or job are missing");
    return (struct figure){""};
}

cJSON *saved_read(const char *path, struct figure *cause)
{
    /* Opening a named pipe must not wait for a writer. */
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0) {
        *cause = format_figure("%s", strerror(errno));
        return NULL;
    }
    size_t size = 0;
    char *text = read_whole(fd, &size, cause);
    close(fd);
    if (!text)
        return NULL;
    cJSON *document = json_parse(text, size);
    *cause = find_fault(document, text, size);
    free(text);
    if (!cause->text[0])
        return document;
    cJSON_Delete(document);
    return NULL;
}
