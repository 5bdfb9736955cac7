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

int draft_open(struct draft *draft, int folder, const char *target, const struct stat *old)
{
    *draft = (struct draft){.fd = -1};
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
    *draft = (struct draft){folder, fd, path, path + strlen(path) + 1};
    return 0;
}

int draft_close(struct draft *draft, bool durable)
{
    /* EINVAL: this file system has no such thing. */
    int error = durable && fsync(draft->fd) != 0 && errno != EINVAL ? -errno : 0;
    if (close(draft->fd) != 0 && !error)
        error = -errno;
    draft->fd = -1;
    return error;
}

int draft_keep(const struct draft *draft)
{
    if (renameat(draft->folder, draft->path, draft->folder, draft->target) == 0)
        return 0;
    int error = -errno;
    draft_remove(draft);
    return error;
}

void draft_remove(const struct draft *draft)
{
    unlinkat(draft->folder, draft->path, 0);
}

void draft_free(struct draft *draft)
{
    if (draft->fd >= 0)
        close(draft->fd);
    free(draft->path);
    *draft = (struct draft){.fd = -1};
}

int draft_replace(int folder, const char *target, const char *text, bool durable)
{
    struct draft draft;
    int error = draft_open(&draft, folder, target, NULL);
    if (!draft.path)
        return error;
    if ((error = draft_write(draft.fd, text, strlen(text))) ||
        (error = draft_close(&draft, durable)))
        draft_remove(&draft);
    else
        error = draft_keep(&draft);
    draft_free(&draft);
    return error;
}

int draft_write(int fd, const char *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = write(fd, data + done, size - done);
        if (put <= 0)
            return put < 0 ? -errno : -EIO;
        done += (size_t)put;
    }
    return 0;
}
