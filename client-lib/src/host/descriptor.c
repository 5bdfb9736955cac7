#include "client-lib/src/host/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "proto/frames/frame.h"

int descriptor_adopt(struct descriptor *descriptor, int fd)
{
    if (fd < 0)
        return -errno;
    /* A host that has closed a standard stream may still write to it. */
    if (fd <= STDERR_FILENO) {
        int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        int error = -errno;
        close(fd);
        if (moved < 0)
            return error;
        fd = moved;
    }
    struct stat status;
    if (fstat(fd, &status) != 0)
        return -errno; /* the host has closed it already */
    descriptor->device = status.st_dev;
    descriptor->inode = status.st_ino;
    STORE(descriptor->fd, fd);
    return 0;
}

bool descriptor_valid(const struct descriptor *descriptor)
{
    int fd = LOAD(descriptor->fd);
    struct stat status;
    return fd && fstat(fd, &status) == 0 && status.st_dev == descriptor->device &&
           status.st_ino == descriptor->inode;
}

void descriptor_close(struct descriptor *descriptor)
{
    bool valid = descriptor_valid(descriptor);
    int fd = atomic_exchange(&descriptor->fd, 0);
    if (valid)
        close(fd);
}

void descriptor_wait(int fd, short events, int64_t timeout_ns)
{
    int saved_errno = errno;
    struct pollfd watched = {.fd = fd ? fd : -1, .events = events};
    long timeout[2] = {(long)(timeout_ns / NS_PER_S), (long)(timeout_ns % NS_PER_S)};
    syscall(SYS_ppoll, &watched, 1L, timeout, NULL, 0L);
    errno = saved_errno;
}
