#include "cli/bench/interrupt.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

static sigset_t held;
static int held_fd = -1;

int interrupt_hold(void)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM};
    sigemptyset(&held);
    for (size_t i = 0; i < sizeof numbers / sizeof numbers[0]; i++) {
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&held, numbers[i]);
    }
    held_fd = signalfd(-1, &held, SFD_CLOEXEC);
    if (held_fd < 0)
        return -errno;
    sigprocmask(SIG_BLOCK, &held, NULL);
    return 0;
}

int interrupt_fd(void)
{
    return held_fd;
}

bool interrupt_pending(void)
{
    return poll(&(struct pollfd){held_fd, POLLIN, 0}, 1, 0) > 0;
}

void interrupt_release(void)
{
    close(held_fd);
    held_fd = -1;
    sigprocmask(SIG_UNBLOCK, &held, NULL);
}
