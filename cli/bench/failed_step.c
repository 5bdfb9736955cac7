#include "cli/bench/failed_step.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { FILE_END_BYTES = 1024 };

int trouble_set(struct trouble *trouble, int error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(trouble->cause, sizeof trouble->cause, format, arguments);
    va_end(arguments);
    return error;
}

void trouble_clear(struct trouble *trouble)
{
    trouble->cause[0] = trouble->output[0] = '\0';
    trouble->output_is_cut = false;
}

void trouble_add_output(struct trouble *trouble, const char *bytes, size_t size)
{
    size_t had = strlen(trouble->output);
    size_t added = size < TROUBLE_OUTPUT_BYTES ? size : TROUBLE_OUTPUT_BYTES;
    size_t kept = had + added > TROUBLE_OUTPUT_BYTES ? TROUBLE_OUTPUT_BYTES - added : had;
    char *end = trouble->output + kept;
    memmove(trouble->output, trouble->output + had - kept, kept);
    memcpy(end, bytes + size - added, added);
    for (char *at = end; (at = memchr(at, '\0', (size_t)(end + added - at)));)
        *at = ' ';
    end[added] = '\0';
    trouble->output_is_cut = trouble->output_is_cut || kept + added < had + size;
}

void trouble_add_file(struct trouble *trouble, const char *heading, const char *path)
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
    size_t had = strlen(trouble->output);
    char lead[128];
    snprintf(lead, sizeof lead, "%s%s\n%s", had && trouble->output[had - 1] != '\n' ? "\n" : "",
             heading, is_cut ? "..." : "");
    trouble_add_output(trouble, lead, strlen(lead));
    trouble_add_output(trouble, end, (size_t)size);
}
