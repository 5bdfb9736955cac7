#include "cli/observe/stacks/jit.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/observe/stacks/extent.h"
#include "proto/frames/frame.h"

enum { MOST_FUNCTIONS = 1 << 18 };

struct function {
    struct extent extent;
    uint64_t place; /* 0 until a stack has it */
    char name[];
};

/* "START SIZE NAME", in hexadecimal. Later code replaces what lay there. */
static void take_line(struct jit *jit, const char *line)
{
    char *rest;
    struct extent extent = {.start = strtoull(line, &rest, 16)};
    extent.end = extent.start + strtoull(rest, &rest, 16);
    size_t length = *rest == ' ' ? strnlen(++rest, FRAME_MAX_TEXT_BYTES) : 0;
    if (length == 0 || extent.end <= extent.start)
        return;
    for (void *old; (old = extent_take(&jit->functions, extent)); jit->count--)
        free(old);
    if (jit->count == MOST_FUNCTIONS)
        return;
    struct function *function = alloc_zeroed(1, sizeof *function + length + 1);
    function->extent = extent;
    memcpy(function->name, rest, length);
    extent_add(&jit->functions, &function->extent);
    jit->count++;
}

void jit_read(struct jit *jit, pid_t pid, time_t since_s)
{
    char path[32], line[2 * FRAME_MAX_TEXT_BYTES];
    struct stat status;
    snprintf(path, sizeof path, "/tmp/perf-%d.map", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    if (fd < 0)
        return;
    bool has_news = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
                    status.st_uid == geteuid() && status.st_mtime >= since_s &&
                    status.st_size > jit->read_bytes;
    FILE *file = has_news && lseek(fd, jit->read_bytes, SEEK_SET) >= 0 ? fdopen(fd, "r") : NULL;
    if (!file) {
        close(fd);
        return;
    }
    /* A line that lacks its end is still being written, and a long one is cut. */
    while (fgets(line, sizeof line, file)) {
        size_t length = strcspn(line, "\n");
        for (int next = (unsigned char)line[length]; next != '\n' && next != EOF;)
            next = getc(file);
        if (feof(file))
            break;
        line[length] = '\0';
        take_line(jit, line);
        jit->read_bytes = ftello(file);
    }
    fclose(file);
}

/* Python writes "py::FUNCTION:FILE". */
static const char *split_name(const char *name)
{
    char *copy = memcpy(alloc_zeroed(strlen(name) + 2, 1), name, strlen(name));
    char *colon = strncmp(copy, JIT_PYTHON, strlen(JIT_PYTHON))
                      ? NULL
                      : strchr(copy + strlen(JIT_PYTHON), ':');
    if (colon)
        *colon = '\0';
    return copy;
}

uint64_t jit_place(struct jit *jit, struct modules *modules, uint64_t address)
{
    struct function *function = extent_find(&jit->functions, (struct extent){address, address + 1});
    if (function && !function->place && modules->jit_count < MODULES_MAX_JIT_NAMES) {
        modules->jit_names[modules->jit_count] = split_name(function->name);
        function->place = PLACE_OF(MODULE_JIT) + modules->jit_count++;
    }
    return function ? function->place : PLACE_OF(MODULE_UNKNOWN);
}

void jit_free(struct jit *jit)
{
    tdestroy(jit->functions, free);
}
