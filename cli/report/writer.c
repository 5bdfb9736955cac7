#include "cli/report/writer.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "proto/sender/parse.h"

enum {
    MISSED_SAVES = 3,
    BRIEF_MS = 5000,
    LONG_MS = 60000, /* for which NFS may show a file that has been replaced */
};

/* Where a pid means something. */
struct place {
    char boot_id[40];
    double pid_namespace;
};

static bool read_text(const char *path, char *text, size_t size)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    text[fread(text, 1, size - 1, file)] = '\0';
    fclose(file);
    return true;
}

static struct place here(void)
{
    struct place place = {"", 0};
    struct stat namespace;
    if (read_text("/proc/sys/kernel/random/boot_id", place.boot_id, sizeof place.boot_id))
        place.boot_id[strcspn(place.boot_id, "\n")] = '\0';
    if (stat("/proc/self/ns/pid", &namespace) == 0)
        place.pid_namespace = (double)namespace.st_ino;
    return place;
}

static bool read_stat(const char *process, struct stat_line *line)
{
    char path[48], text[PARSE_STAT_BYTES];
    snprintf(path, sizeof path, "/proc/%s/stat", process);
    return read_text(path, text, sizeof text) && parse_stat(text, line);
}

char *writer_describe(int64_t period_ms)
{
    struct place place = here();
    struct stat_line self = {0};
    read_stat("self", &self);
    cJSON *writer = alloc_checked(cJSON_CreateObject());
    cJSON_AddStringToObject(writer, "boot_id", place.boot_id);
    cJSON_AddNumberToObject(writer, "pid_namespace", place.pid_namespace);
    cJSON_AddNumberToObject(writer, "pid", getpid());
    cJSON_AddNumberToObject(writer, "start_ticks", (double)self.start_ticks);
    cJSON_AddNumberToObject(writer, "period_ms", (double)period_ms);
    char *text = alloc_checked(cJSON_PrintUnformatted(writer));
    cJSON_Delete(writer);
    return text;
}

/* True in doubt, as where /proc hides other users' processes. */
static bool may_run(double pid, double start_ticks)
{
    if (!(pid >= 1 && pid <= INT_MAX))
        return true;
    if (kill((pid_t)pid, 0) < 0 && errno == ESRCH)
        return false;
    char name[16];
    struct stat_line line;
    snprintf(name, sizeof name, "%d", (int)pid);
    return !read_stat(name, &line) ||
           ((line.state != 'Z' || line.threads > 1) &&
            (!(start_ticks > 0) || (double)line.start_ticks == start_ticks));
}

/* The command can outlive the writer, and so can other ranks. */
static bool may_run_here(const struct job *job, const cJSON *writer)
{
    bool runs = may_run(json_number(writer, "pid"), json_number(writer, "start_ticks"));
    for (size_t i = 0; i < job->process_count && !runs; i++) {
        const struct process *process = job->processes[i];
        runs = process->life.state == STATE_RUNNING && !process->folded &&
               may_run(process->pid, (double)process->start_ticks);
    }
    return runs;
}

void writer_look_for(struct job *job, const cJSON *document)
{
    const cJSON *writer = json_at(document, "writer");
    const char *boot_id = json_string(writer, "boot_id");
    if (job->info.life.state != STATE_RUNNING || !writer)
        return;
    struct place place = here();
    bool knows_boots = boot_id[0] && place.boot_id[0];
    bool is_same_boot = knows_boots && strcmp(boot_id, place.boot_id) == 0;
    if (is_same_boot && json_number(writer, "pid_namespace") == place.pid_namespace) {
        job->clues.absence = may_run_here(job, writer) ? ABSENCE_NONE : ABSENCE_CERTAIN;
        return;
    }
    double silent_ms =
        (double)clock_read_ns(CLOCK_REALTIME) / NS_PER_MS - json_number(document, "saved_ms");
    double overdue_ms = silent_ms - MISSED_SAVES * json_number(writer, "period_ms");
    job->clues.absence = overdue_ms > LONG_MS    ? ABSENCE_LONG
                         : overdue_ms > BRIEF_MS ? ABSENCE_BRIEF
                                                 : ABSENCE_NONE;
    /* Two machines can have one name, so a different boot alone proves nothing. */
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    double down_ms = silent_ms - (double)clock_read_ns(CLOCK_BOOTTIME) / NS_PER_MS;
    if (knows_boots && !is_same_boot && strcmp(host, job->info.host) == 0 &&
        (down_ms > 0 || job->clues.absence != ABSENCE_NONE)) {
        job->clues.absence = ABSENCE_CERTAIN;
        job->clues.restarted_ms = job->overview->seen_ms + (int64_t)fmin(fmax(down_ms, 0), 0x1p42);
    }
}
