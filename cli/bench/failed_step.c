#include "cli/bench/failed_step.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { FILE_END_BYTES = 1024 };

int failed_step_set(struct failed_step *failure, int error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure->cause, sizeof failure->cause, format, arguments);
    va_end(arguments);
    return error;
}

void failed_step_add_output(struct failed_step *failure, const char *bytes, size_t size)
{
    size_t had = strlen(failure->output);
    size_t added = size < FAILED_STEP_OUTPUT_BYTES ? size : FAILED_STEP_OUTPUT_BYTES;
    size_t kept = had + added > FAILED_STEP_OUTPUT_BYTES ? FAILED_STEP_OUTPUT_BYTES - added : had;
    char *end = failure->output + kept;
    memmove(failure->output, failure->output + had - kept, kept);
    memcpy(end, bytes + size - added, added);
    for (char *at = end; (at = memchr(at, '\0', (size_t)(end + added - at)));)
        *at = ' ';
    end[added] = '\0';
    failure->output_is_cut = failure->output_is_cut || kept + added < had + size;
}

void failed_step_add_file(struct failed_step *failure, const char *heading, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    char end[FILE_END_BYTES];
    bool is_cut = lseek(fd, -FILE_END_BYTES, SEEK_END) > 0;
    ssize_t size = read(fd, end, sizeof end);
    close(fd);
    if (size <= 0)
        return;
    size_t had = strlen(failure->output);
    char lead[128];
    snprintf(lead, sizeof lead, "%s%s\n%s", had && failure->output[had - 1] != '\n' ? "\n" : "",
             heading, is_cut ? "..." : "");
    failed_step_add_output(failure, lead, strlen(lead));
    failed_step_add_output(failure, end, (size_t)size);
}
