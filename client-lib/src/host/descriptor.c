#include "client-lib/src/host/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "proto/frames/frame.h"

static _Atomic int64_t bytes_read;

int descriptor_adopt(struct descriptor *descriptor, int fd)
{
    if (fd < 0)
        return -errno;
    /* A host that has closed a standard stream may still write to it. */
    int kept = fd > STDERR_FILENO ? fd : fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    struct stat status;
    bool known = kept >= 0 && fstat(kept, &status) == 0;
    int error = known ? 0 : -errno;
    if (kept != fd)
        close(fd);
    if (!known) {
        if (kept >= 0)
            close(kept);
        return error;
    }
    descriptor->device = status.st_dev;
    descriptor->inode = status.st_ino;
    STORE(descriptor->fd, kept);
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

int descriptor_read(int fd, char *text, size_t size)
{
    /* The bare call skips libc's cancellation bookkeeping. The zeros cover each ABI's offset. */
    long length = syscall(SYS_pread64, (long)fd, text, size - 1, 0L, 0L, 0L);
    if (length < 0) {
        text[0] = '\0';
        return -errno;
    }
    text[length] = '\0';
    atomic_fetch_add_explicit(&bytes_read, length, memory_order_relaxed);
    return (int)length;
}

int descriptor_read_file(const char *path, char *text, size_t size)
{
    text[0] = '\0';
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    int length = descriptor_read(fd, text, size);
    close(fd);
    return length;
}

int64_t descriptor_bytes_read(void)
{
    return LOAD(bytes_read);
}

void descriptor_wait(int fd, short events, int64_t timeout_ns)
{
    int saved_errno = errno;
    struct pollfd watched = {.fd = fd ? fd : -1, .events = events};
    long timeout[2] = {(long)(timeout_ns / NS_PER_S), (long)(timeout_ns % NS_PER_S)};
    syscall(SYS_ppoll, &watched, 1L, timeout, NULL, 0L);
    errno = saved_errno;
}

void descriptor_after_fork(void)
{
    STORE(bytes_read, 0);
}
