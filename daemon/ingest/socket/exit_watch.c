#include "daemon/ingest/socket/exit_watch.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/alloc.h"

enum { PIDFS_MAGIC = 0x50494446 };

struct exit_watch {
    uv_poll_t poll;
    int pidfd;
};

/* Since Linux 6.9 a pidfd's inode counts the processes of this boot. 0 on older kernels. */
static uint32_t serial_of(int pidfd)
{
    struct statfs system;
    struct stat file;
    if (fstatfs(pidfd, &system) != 0 || system.f_type != PIDFS_MAGIC || fstat(pidfd, &file) != 0)
        return 0;
    return (uint32_t)file.st_ino;
}

/* Returns a pidfd, or a negative errno. */
static int open_peer(struct stream *stream)
{
    int pidfd = (int)syscall(SYS_pidfd_open, stream->peer_pid, 0);
    if (pidfd < 0)
        return -errno;
    uint32_t serial = serial_of(pidfd);
    if (serial && stream->peer_serial && serial != stream->peer_serial) {
        close(pidfd);
        return -ESRCH;
    }
    stream->renamed |= serial != stream->peer_serial;
    stream->peer_serial = serial;
    return pidfd;
}

int exit_watch_start(uv_loop_t *loop, struct stream *stream, uv_poll_cb on_ended, void *context,
                     struct exit_watch **out)
{
    int pidfd = open_peer(stream);
    if (pidfd < 0)
        return pidfd;
    struct exit_watch *watch = alloc_zeroed(1, sizeof *watch);
    int status = uv_poll_init(loop, &watch->poll, pidfd);
    if (status != 0) {
        close(pidfd);
        free(watch);
        return status;
    }
    watch->pidfd = pidfd;
    watch->poll.data = context;
    uv_poll_start(&watch->poll, UV_READABLE, on_ended);
    *out = watch;
    return 0;
}

bool exit_watch_fired(const struct exit_watch *watch)
{
    return poll(&(struct pollfd){.fd = watch->pidfd, .events = POLLIN}, 1, 0) > 0;
}

static void on_closed(uv_handle_t *handle)
{
    free(handle);
}

void exit_watch_stop(struct exit_watch **watch)
{
    if (!*watch)
        return;
    uv_close((uv_handle_t *)&(*watch)->poll, on_closed);
    close((*watch)->pidfd);
    *watch = NULL;
}
