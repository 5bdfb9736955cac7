#include "client-lib/src/host/log.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "client-lib/src/host/common.h"

static _Atomic bool logging;

void log_enable(bool enabled)
{
    STORE(logging, enabled);
}

/* Standard error may be a pipe that nobody reads any more, which must not kill the host. */
static void write_without_sigpipe(const char *line, size_t length)
{
    sigset_t pipe_signal;
    sigset_t previous;
    sigset_t pending;
    sigemptyset(&pipe_signal);
    sigaddset(&pipe_signal, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_signal, &previous);
    sigpending(&pending);
    if (write(STDERR_FILENO, line, length) < 0 && errno == EPIPE && !sigismember(&pending, SIGPIPE))
        sigtimedwait(&pipe_signal, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

void log_line(int error, const char *format, ...)
{
    if (!LOAD(logging))
        return;
    char message[384];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    char line[512];
    errno = -error;
    (void)snprintf(line, sizeof line, error ? "millimon[%d]: %s: %m\n" : "millimon[%d]: %s\n",
                   (int)getpid(), message);
    write_without_sigpipe(line, strlen(line));
}
