#include "cli/files/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

/* The name is random, since programs on other machines may be writing to the same folder. The
 * target follows it. NULL with errno set on a failure. */
static char *choose_path(const char *target)
{
    uint64_t tag = 0;
    char *path = NULL;
    const char *slash = strrchr(target, '/');
    if (getrandom(&tag, sizeof tag, 0) < 0 ||
        asprintf(&path, "%.*s.millimon-%016" PRIx64 ".tmp%c%s",
                 slash ? (int)(slash + 1 - target) : 0, target, tag, '\0', target) < 0)
        return NULL;
    return path;
}

int atomic_file_open(struct atomic_file *file, int folder, const char *target,
                     const struct stat *old)
{
    *file = (struct atomic_file){.fd = -1};
    char *path = choose_path(target);
    if (!path)
        return -errno;
    mode_t mode = old ? old->st_mode & ACCESSPERMS : DEFFILEMODE;
    /* O_EXCL follows no link that someone else has put in a shared folder. */
    int fd = openat(folder, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0) {
        int error = -errno;
        free(path);
        return error;
    }
    if (old)
        fchmod(fd, mode); /* past the umask; some file systems have no modes */
    *file = (struct atomic_file){folder, fd, path, path + strlen(path) + 1};
    return 0;
}

int atomic_file_close(struct atomic_file *file, bool durable)
{
    /* EINVAL: this file system has no such thing. */
    int error = durable && fsync(file->fd) != 0 && errno != EINVAL ? -errno : 0;
    if (close(file->fd) != 0 && !error)
        error = -errno;
    file->fd = -1;
    return error;
}

int atomic_file_keep(const struct atomic_file *file)
{
    if (renameat(file->folder, file->path, file->folder, file->target) == 0)
        return 0;
    int error = -errno;
    atomic_file_remove(file);
    return error;
}

void atomic_file_remove(const struct atomic_file *file)
{
    unlinkat(file->folder, file->path, 0);
}

void atomic_file_free(struct atomic_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    free(file->path);
    *file = (struct atomic_file){.fd = -1};
}

int atomic_file_replace(int folder, const char *target, const char *text, bool durable)
{
    struct atomic_file file;
    int error = atomic_file_open(&file, folder, target, NULL);
    if (!file.path)
        return error;
    if ((error = atomic_file_write(file.fd, text, strlen(text))) ||
        (error = atomic_file_close(&file, durable)))
        atomic_file_remove(&file);
    else
        error = atomic_file_keep(&file);
    atomic_file_free(&file);
    return error;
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
