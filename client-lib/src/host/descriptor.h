/* File descriptors in a host that may close them, and open something else under their numbers. */
#ifndef CLIENT_HOST_DESCRIPTOR_H
#define CLIENT_HOST_DESCRIPTOR_H

#include <sys/types.h>

#include "client-lib/src/host/common.h"

/* All zero holds nothing: the standard streams' numbers are never kept. */
struct descriptor {
    _Atomic int fd;
    dev_t device;
    ino_t inode;
};

/* Takes over the result of open, socket or the like; a negative one gives -errno. */
int descriptor_adopt(struct descriptor *descriptor, int fd);

/* Whether the number still refers to the file that was adopted. */
bool descriptor_valid(const struct descriptor *descriptor);

/* Closes the file if it is still ours, and forgets it either way. */
void descriptor_close(struct descriptor *descriptor);

/* Waits for poll's `events`, or just waits if `fd` is 0. It is no cancellation point. */
void descriptor_wait(int fd, short events, int64_t timeout_ns);

#endif
