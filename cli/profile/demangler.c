#include "cli/profile/demangler.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "common/demangle.h"
#include "proto/frames/frame.h"

/* A child earns NAME_NS with each name, so that a long list of plain ones never uses it up. */
enum { CHILD_NS = 100000000, NAME_NS = 200000, MOST_FAILURES = 10 };

/* A packet is a name or a label, with its NUL. */
static _Noreturn void serve(int socket, size_t label_bytes)
{
    struct sigevent end = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    timer_t timer;
    if (timer_create(CLOCK_PROCESS_CPUTIME_ID, &end, &timer) < 0)
        _exit(EXIT_FAILURE);
    char name[DEMANGLE_LONGEST_BYTES + 1];
    for (int64_t until_ns = CHILD_NS; recv(socket, name, sizeof name, 0) > 0; until_ns += NAME_NS) {
        struct itimerspec until = {.it_value = {until_ns / NS_PER_S, until_ns % NS_PER_S}};
        timer_settime(timer, TIMER_ABSTIME, &until, NULL);
        char *label = demangle(name), *answer = label ? label : name;
        size_t length = strnlen(answer, label_bytes - 1);
        answer[length] = '\0';
        send(socket, answer, length + 1, MSG_NOSIGNAL);
        free(label);
    }
    _exit(EXIT_SUCCESS);
}

static void start(struct demangler *demangler)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) < 0)
        return;
    pid_t child = fork();
    close(ends[child != 0]);
    if (child == 0)
        serve(ends[1], sizeof demangler->label);
    if (child < 0) {
        close(ends[0]);
        return;
    }
    demangler->child = child;
    demangler->socket = ends[0];
}

const char *demangler_label(struct demangler *demangler, const char *name)
{
    if (demangler->failures == MOST_FAILURES || !demangle_accepts(name))
        return name;
    if (!demangler->child)
        start(demangler);
    if (demangler->child && send(demangler->socket, name, strlen(name) + 1, MSG_NOSIGNAL) > 0 &&
        recv(demangler->socket, demangler->label, sizeof demangler->label, 0) > 0)
        return demangler->label;
    demangler->failures++;
    demangler_close(demangler);
    return name;
}

void demangler_close(struct demangler *demangler)
{
    if (!demangler->child)
        return;
    close(demangler->socket);
    waitpid(demangler->child, NULL, 0);
    demangler->child = 0;
}
