#include "cli/observe/tree/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "proto/sender/parse.h"

ssize_t procfs_reread(int fd, char *text, size_t size)
{
    ssize_t length = pread(fd, text, size - 1, 0);
    text[length < 0 ? 0 : length] = '\0';
    return length < 0 ? -errno : length;
}

ssize_t procfs_read(int folder, const char *path, char *text, size_t size)
{
    text[0] = '\0';
    int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    ssize_t length = procfs_reread(fd, text, size);
    close(fd);
    return length;
}

static int append(struct pids *pids, pid_t pid)
{
    if (pids->count == pids->capacity) {
        size_t capacity = 2 * pids->capacity + 64;
        pid_t *items = realloc(pids->items, capacity * sizeof *items);
        if (!items)
            return -ENOMEM;
        pids->items = items;
        pids->capacity = capacity;
    }
    pids->items[pids->count++] = pid;
    return 0;
}

int procfs_children(int fd, struct pids *pids)
{
    /* The kernel gives about a page at a time, so only a much shorter read is the last. */
    enum { PAGE_BYTES = 4096, SURELY_LAST_BYTES = PAGE_BYTES - 64 };
    char text[PAGE_BYTES];
    pid_t pid = 0;
    ssize_t length = PAGE_BYTES;
    for (off_t offset = 0; length >= SURELY_LAST_BYTES; offset += length) {
        if ((length = pread(fd, text, sizeof text, offset)) < 0)
            return -errno;
        for (ssize_t i = 0; i < length; i++) {
            if (text[i] != ' ') {
                pid = pid * 10 + (text[i] - '0');
                continue;
            }
            if (append(pids, pid) < 0)
                return -ENOMEM;
            pid = 0;
        }
    }
    return 0;
}

int procfs_children_of(int folder, pid_t tid, struct pids *pids)
{
    char path[48];
    snprintf(path, sizeof path, "task/%d/children", tid);
    int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    int error = procfs_children(fd, pids);
    close(fd);
    return error;
}

static int list_numbers(int folder, const char *path, struct pids *pids)
{
    int fd = openat(folder, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    DIR *entries = fdopendir(fd);
    if (!entries) {
        close(fd);
        return -ENOMEM;
    }
    int error = 0;
    for (const struct dirent *entry; !error && (entry = readdir(entries));) {
        const char *name = entry->d_name;
        int64_t number;
        if (parse_number(&name, &number))
            error = append(pids, (pid_t)number);
    }
    closedir(entries);
    return error;
}

int procfs_threads(int folder, struct pids *pids)
{
    return list_numbers(folder, "task", pids);
}

int procfs_search_children(pid_t parent, struct pids *pids)
{
    size_t kept = pids->count;
    int error = list_numbers(AT_FDCWD, "/proc", pids);
    for (size_t i = kept; i < pids->count; i++) {
        char path[48], text[2048];
        struct stat_line line;
        snprintf(path, sizeof path, "/proc/%d/stat", pids->items[i]);
        if (procfs_read(AT_FDCWD, path, text, sizeof text) > 0 && parse_stat(text, &line) &&
            line.parent_pid == parent)
            pids->items[kept++] = pids->items[i];
    }
    pids->count = kept;
    return error;
}
