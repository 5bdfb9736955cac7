#include "cli/observe/tree/library.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "proto/sender/parse.h"

/* A thousand times what it takes to look at one. */
#define PAUSE_PER_DESCRIPTOR_NS (2 * NS_PER_MS)

/* The name is checked first, since opening a program's pipe or device could disturb it. */
static bool read_header(struct library *library, int folder, pid_t tid, int their_fd)
{
    static const char name[] = "/memfd:" SHARED_MEMFD_NAME " (deleted)";
    char path[48], target[sizeof name];
    snprintf(path, sizeof path, "task/%d/fd/%d", tid, their_fd);
    if (readlinkat(folder, path, target, sizeof target) != sizeof name - 1 ||
        memcmp(target, name, sizeof name - 1) != 0)
        return false;
    int fd = openat(folder, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return false;
    struct shared_header header;
    ssize_t size = offsetof(struct shared_header, boards);
    bool is_header = pread(fd, &header, (size_t)size, 0) == size && header.magic == FRAME_MAGIC;
    close(fd);
    if (!is_header)
        return false;
    int64_t peak_kb = library->footprint.peak_kb;
    library->footprint = footprint_load(&header.footprint);
    library->footprint.peak_kb = max_i64(library->footprint.peak_kb, peak_kb);
    library->fd = their_fd;
    return true;
}

static void search(struct library *library, int folder, pid_t tid)
{
    char path[32];
    snprintf(path, sizeof path, "task/%d/fd", tid);
    int fd = openat(folder, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *list = fd < 0 ? NULL : fdopendir(fd);
    if (!list)
        return;
    library->next_search_ns = clock_now_ns();
    for (const struct dirent *entry; !library->fd && (entry = readdir(list));) {
        if (entry->d_type == DT_LNK)
            read_header(library, folder, tid, (int)strtol(entry->d_name, NULL, 10));
        library->next_search_ns += PAUSE_PER_DESCRIPTOR_NS;
    }
    closedir(list);
}

void library_leave_out(struct library *library, int folder, pid_t tid, int threads,
                       struct sample *levels)
{
    int64_t *vmem_kb = &levels->values[USAGE_VMEM_KB], *rss_kb = &levels->values[USAGE_RSS_KB];
    if (!sample_has(levels, USAGE_RSS_KB))
        return;
    if (library->fd && !read_header(library, folder, tid, library->fd))
        *library = (struct library){.footprint.peak_kb = library->footprint.peak_kb};
    /* A library that starts adds a thread and address space. */
    if (!library->fd && threads > 1 && *vmem_kb != library->searched_vmem_kb &&
        clock_now_ns() >= library->next_search_ns) {
        library->searched_vmem_kb = *vmem_kb;
        search(library, folder, tid);
    }
    *vmem_kb = footprint_leave_out(*vmem_kb, library->footprint.vmem_kb);
    *rss_kb = footprint_leave_out(*rss_kb, library->footprint.rss_kb);
    if (library->footprint.peak_kb)
        sample_set(levels, USAGE_LIBRARY_KB, library->footprint.rss_kb);
}

int64_t library_leave_out_of_pss(const struct library *library, const char *rollup, int64_t pss_kb)
{
    int64_t shmem_kb = INT64_MAX;
    parse_keyed(rollup, "Pss_Shmem:", &shmem_kb);
    return footprint_leave_out(pss_kb, footprint_pss_kb(&library->footprint, shmem_kb));
}
