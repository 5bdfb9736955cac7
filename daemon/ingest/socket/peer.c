#include "daemon/ingest/socket/peer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/pidfd.h"
#include "proto/sender/parse.h"

enum { PIDFS_MAGIC = 0x50494446 };

/* Since Linux 6.9 a pidfd's inode counts the processes of this boot. 0 on older kernels. */
static uint32_t serial_of(int pidfd)
{
    struct statfs system;
    struct stat file;
    if (fstatfs(pidfd, &system) != 0 || system.f_type != PIDFS_MAGIC || fstat(pidfd, &file) != 0)
        return 0;
    return (uint32_t)file.st_ino;
}

int peer_open(struct stream *stream)
{
    int pidfd = pidfd_of((pid_t)stream->peer_pid);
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

int64_t peer_cpu_ns(const struct stream *stream)
{
    clockid_t clock;
    return clock_getcpuclockid((pid_t)stream->peer_pid, &clock) == 0 ? clock_read_ns(clock)
                                                                     : UNMEASURED;
}

enum peer_sign peer_read_clock(struct stream *stream)
{
    int64_t before_ns = stream->peer_cpu_ns, cpu_ns = peer_cpu_ns(stream);
    if (cpu_ns < before_ns)
        return PEER_ENDED;
    stream->peer_cpu_ns = cpu_ns;
    return cpu_ns > before_ns ? PEER_RAN : PEER_RESTED;
}

enum peer_sign peer_read_proc(const struct stream *stream, enum peer_sign otherwise)
{
    char path[32], text[PARSE_STAT_BYTES] = "";
    struct stat_line line;
    snprintf(path, sizeof path, "/proc/%u/stat", stream->peer_pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return otherwise;
    bool is_read = read(fd, text, sizeof text - 1) > 0 && parse_stat(text, &line);
    close(fd);
    if (!is_read)
        return otherwise;
    /* A main thread that has left the others is a zombie too. */
    if (line.state == 'Z' && line.threads <= 1)
        return PEER_ENDED;
    if (!stream->peer_start_ticks)
        return otherwise;
    return line.start_ticks == stream->peer_start_ticks ? PEER_LIVES : PEER_ENDED;
}
