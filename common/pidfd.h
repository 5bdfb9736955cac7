/* glibc has no pidfd_open before 2.36, and the headers of Linux have no number for it before 5.3.
 */
#ifndef COMMON_PIDFD_H
#define COMMON_PIDFD_H

#include <sys/syscall.h>
#include <unistd.h>

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

/* -1 with errno set on failure, which is ENOSYS before Linux 5.3. */
static inline int pidfd_of(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

#endif
