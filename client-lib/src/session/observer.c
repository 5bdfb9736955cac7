#include "client-lib/src/session/observer.h"

#include <unistd.h>

#include "client-lib/src/host/own_memory.h"
#include "client-lib/src/session/session.h"
#include "proto/frames/message.h"

enum { STEP_KB = 256 }; /* the kernel's mark is no more exact than this */

void observer_tell_peak(void)
{
    int64_t peak_kb = own_memory_read().peak_kb, told_kb = LOAD(session.own.told_peak_kb);
    if (!session.is_observed || peak_kb < told_kb + STEP_KB)
        return;
    STORE(session.own.told_peak_kb, peak_kb);
    struct sockaddr_un address;
    socklen_t length = message_address(session.hello.fixed.family, &address);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return;
    struct message message = {.type = MESSAGE_LIBRARY_PEAK, .number = (uint64_t)peak_kb};
    if (connect(fd, (struct sockaddr *)&address, length) == 0)
        send(fd, &message, offsetof(struct message, name), MSG_NOSIGNAL);
    close(fd);
}
