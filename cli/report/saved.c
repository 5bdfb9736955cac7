#include "cli/report/saved.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/client/job.h"
#include "cli/client/replies.h"
#include "cli/files/atomic_file.h"
#include "cli/report/writer.h"
#include "common/alloc.h"
#include "common/clock.h"
#include "common/folder.h"
#include "daemon/model/format/kept.h"

#define FORMAT "millimon-report"
#define TOPIC_DAEMON "daemon"

/* The first release wrote larger files than this one does, though with fewer processes. */
enum { VERSION = 1, MOST_MB = 64, MOST_PROCESSES = 16384 };

bool saved_outlived_daemon(const struct saved *saved)
{
    return diagnostics_get(&saved->job->diagnostics, TOPIC_DAEMON) != NULL;
}

ssize_t saved_write(const char *folder, const char *name, const char *socket, int64_t interval_ms,
                    int64_t asked_ms, const char *reply)
{
    int error = folder_make(folder, 0777);
    int fd = error ? -1 : open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return error ? error : -errno;
    /* Saves that wait for their turn come less often than samples. */
    int64_t now_ms = clock_read_ns(CLOCK_REALTIME) / NS_PER_MS;
    struct stat before;
    int64_t waited_ms = fstatat(fd, name, &before, 0) == 0 ? now_ms - before.st_mtime * 1000 : 0;
    char *writer =
        interval_ms ? writer_describe(max_i64(interval_ms, waited_ms)) : alloc_text("null");
    /* The file starts with what it is, so that a cut one can still be recognised. */
    cJSON *item = cJSON_CreateString(socket);
    char *quoted = alloc_checked(cJSON_PrintUnformatted(item)), *text = NULL;
    int size = asprintf(&text,
                        "{\"format\":\"" FORMAT "\",\"version\":%d,\"saved_ms\":%" PRId64
                        ",\"socket\":%s,\"writer\":%s,%s",
                        VERSION, asked_ms, quoted, writer, reply + (reply[0] == '{'));
    error = size < 0 ? -ENOMEM : atomic_file_replace(fd, name, text, true);
    free(size < 0 ? NULL : text);
    free(quoted);
    free(writer);
    cJSON_Delete(item);
    close(fd);
    return error ? error : size;
}

/* Appends the file and a terminator. The result is empty if nothing is wrong. */
static struct figure read_whole(int fd, struct bytes *text)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return format_figure("it is not a regular file");
    if (status.st_size > (off_t)MOST_MB << 20)
        return format_figure("at %s it is past the limit of %d MiB",
                             format_bytes((double)status.st_size).text, MOST_MB);
    size_t size = (size_t)status.st_size;
    uint8_t *data = bytes_reserve(text, size + 1);
    ssize_t got = 0;
    while ((got = read(fd, data + text->size, size - text->size)) > 0)
        text->size += (size_t)got;
    data[text->size] = '\0';
    return format_figure("%s", got < 0 ? strerror(errno) : "");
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
    if (json_count(document, "report.processes") > MOST_PROCESSES)
        return format_figure("it is damaged: it lists over %d processes", MOST_PROCESSES);
    return (struct figure){""};
}

static cJSON *read_document(const char *path, struct figure *cause)
{
    /* Opening a named pipe must not wait for a writer. */
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct bytes text = {0};
    *cause = fd < 0 ? format_figure("%s", strerror(errno)) : read_whole(fd, &text);
    if (fd >= 0)
        close(fd);
    cJSON *document = cause->text[0] ? NULL : json_parse((char *)text.data, text.size);
    *cause = cause->text[0] ? *cause : find_fault(document, (char *)text.data, text.size);
    bytes_free(&text);
    if (!cause->text[0])
        return document;
    cJSON_Delete(document);
    return NULL;
}

/* NULL if they are damaged. */
static struct job *load_sections(const cJSON *document)
{
    struct job *job = job_create(NULL);
    replies_name_job(job, document);
    if (kept_decode(job, json_string(document, "sections")) == 0)
        return job;
    job_destroy(job);
    return NULL;
}

bool saved_read(struct saved *saved, const char *path, struct figure *cause)
{
    cJSON *document = read_document(path, cause);
    if (!document)
        return false;
    *saved = (struct saved){NULL, alloc_text(json_string(document, "socket")),
                            json_number(document, "saved_ms")};
    if (json_at(document, "sections") && !(saved->job = load_sections(document)))
        *cause = format_figure("its sections are damaged");
    saved->job = saved->job ? saved->job : replies_to_job(document);
    if (cause->text[0])
        diagnostics_set(&saved->job->diagnostics, "sections",
                        "a file's are damaged, so its bins, histograms and profile are missing");
    writer_look_for(saved->job, document);
    cJSON_Delete(document);
    return true;
}

void saved_free(struct saved *saved)
{
    job_destroy(saved->job);
    free(saved->socket);
}
