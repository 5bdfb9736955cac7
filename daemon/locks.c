#include "daemon/locks.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/folder.h"

static void explain(struct lock *lock, int fd, int error)
{
    char note[PATH_MAX / 2] = "";
    if (error != EWOULDBLOCK)
        snprintf(lock->error, sizeof lock->error, "cannot %s the %s %s: %s",
                 fd < 0 ? "use" : "lock", lock->what, lock->stem, strerror(error));
    else
        snprintf(lock->error, sizeof lock->error, "the %s %s" PATHS_IN_USE "%s%s", lock->what,
                 lock->stem, pread(fd, note, sizeof note - 1, 0) > 0 ? ": " : "", note);
}

bool lock_take(struct lock *lock)
{
    struct path path = path_with(lock->stem, lock->suffix);
    struct stat named, held;
    if (fstat(lock->fd, &held) == 0 && stat(path.text, &named) == 0 &&
        named.st_ino == held.st_ino && named.st_dev == held.st_dev)
        return true;
    int error = -folder_make_for(path.text, false);
    int fd = error ? -1 : open(path.text, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) != 0) {
        explain(lock, fd, error ? error : errno);
        close(fd);
        return false;
    }
    close(lock->fd);
    lock->fd = fd;
    return true;
}

void lock_sign(const struct lock *lock, bool is_on_demand, const char *partner)
{
    char *absolute = realpath(partner, NULL);
    if (absolute && ftruncate(lock->fd, 0) == 0 && lseek(lock->fd, 0, SEEK_SET) == 0)
        dprintf(lock->fd, "pid %d%s" PATHS_NOTE_PARTNER "%s", getpid(),
                is_on_demand ? PATHS_NOTE_ON_DEMAND : "", absolute);
    free(absolute);
}
