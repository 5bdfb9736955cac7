#include "cli/files/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "common/alloc.h"

int atomic_file_open(struct atomic_file *file, int folder, const char *target,
                     const struct stat *old)
{
    /* The name is random, since programs on other machines may be writing to the same folder. */
    uint64_t tag = 0;
    char path[PATH_MAX + 32];
    if (getrandom(&tag, sizeof tag, 0) < 0)
        return -errno;
    snprintf(path, sizeof path, "%.*s.millimon-%016" PRIx64 ".tmp",
             (int)(basename(target) - target), target, tag);
    mode_t mode = old ? old->st_mode & ACCESSPERMS : DEFFILEMODE;
    /* O_EXCL follows no link that someone else has put in a shared folder. */
    int fd = openat(folder, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return -errno;
    if (old)
        fchmod(fd, mode); /* past the umask; some file systems have no modes */
    *file = (struct atomic_file){folder, fd, alloc_text(path), alloc_text(target)};
    return 0;
}

int atomic_file_close(const struct atomic_file *file, bool durable)
{
    /* EINVAL: this file system has no such thing. */
    int error = durable && fsync(file->fd) != 0 && errno != EINVAL ? -errno : 0;
    return close(file->fd) != 0 && !error ? -errno : error;
}

int atomic_file_finish(struct atomic_file *file, bool keep)
{
    int error =
        keep && renameat(file->folder, file->path, file->folder, file->target) != 0 ? -errno : 0;
    if (!keep || error)
        unlinkat(file->folder, file->path, 0);
    free(file->path);
    free(file->target);
    return error;
}

int atomic_file_replace(int folder, const char *target, const char *text, bool durable)
{
    struct atomic_file file = {0};
    int error = atomic_file_open(&file, folder, target, NULL);
    if (!file.path)
        return error;
    error = atomic_file_write(file.fd, text, strlen(text));
    int close_error = atomic_file_close(&file, durable && !error);
    int finish_error = atomic_file_finish(&file, !error && !close_error);
    return error ? error : close_error ? close_error : finish_error;
}

int atomic_file_write(int fd, const char *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = write(fd, data + done, size - done);
        if (put <= 0)
            return put < 0 ? -errno : -EIO;
        done += (size_t)put;
    }
    return 0;
}
