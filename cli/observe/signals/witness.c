#include "cli/observe/signals/witness.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/files/descriptors.h"
#include "common/clock.h"

#define NAME "witness"

enum { PATIENCE_MS = 1000 };

/* The witness sends one for each signal, and answers any byte with one whose number is 0. */
struct news {
    int number;
    bool from_terminal;
};

/* If `pkill millimon` or `pidof` found the witness, the command would never get that signal. A
 * pattern that finds the command must find it, so those words stay. */
static void rename_self(char **command)
{
    prctl(PR_SET_NAME, NAME);
    strncpy(program_invocation_name, NAME, (size_t)(command[0] - program_invocation_name - 1));
    prctl(PR_SET_DUMPABLE, 0); /* hides /proc/PID/exe */
}

/* Until the other end closes. */
static void testify(int socket, pid_t parent)
{
    sigset_t all;
    sigfillset(&all);
    int signals = signalfd(-1, &all, SFD_NONBLOCK);
    struct pollfd fds[] = {{socket, POLLIN, 0}, {signals, POLLIN, 0}};
    while (signals >= 0 && poll(fds, 2, -1) >= 0) {
        if (fds[0].revents && recv(socket, &(char){0}, 1, 0) != 1)
            return;
        struct signalfd_siginfo signal;
        while (read(signals, &signal, sizeof signal) == sizeof signal) {
            struct news news = {(int)signal.ssi_signo, signal.ssi_code == SI_KERNEL};
            if ((pid_t)signal.ssi_pid != parent && send(socket, &news, sizeof news, 0) > 0)
                kill(parent, SIGCHLD);
        }
        if (fds[0].revents)
            send(socket, &(struct news){0}, sizeof(struct news), 0);
    }
}

static _Noreturn void live(int socket, pid_t parent, struct witness *partner, pid_t victims)
{
    /* It must see the end of its parent even if it was stopped. */
    prctl(PR_SET_PDEATHSIG, SIGCONT);
    close(STDERR_FILENO);
    descriptors_close_others(socket, partner ? partner->socket : -1);
    testify(socket, parent);
    if (partner && recv(socket, &(char){0}, 1, MSG_DONTWAIT) == 0) {
        witness_listen(partner, true);
        if (!partner->pid)
            killpg(victims, SIGKILL);
    }
    _exit(0);
}

void witness_start(struct witness *witness, char **command, struct witness *partner, pid_t victims)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    pid_t parent = getpid(), pid = fork();
    if (pid == 0) {
        close(ends[0]);
        rename_self(command);
        live(ends[1], parent, partner && partner->pid ? partner : NULL, victims);
    }
    close(ends[1]);
    if (pid < 0)
        close(ends[0]);
    else
        *witness = (struct witness){.pid = pid, .socket = ends[0]};
}

bool witness_is_stopped(const struct witness *witness)
{
    siginfo_t stopped = {0};
    return waitid(P_PID, (id_t)witness->pid, &stopped, WSTOPPED | WNOHANG | WNOWAIT) == 0 &&
           stopped.si_pid;
}

static void ask(const struct witness *witness)
{
    if (witness_is_stopped(witness))
        kill(witness->pid, SIGCONT);
    send(witness->socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void forget(struct witness *witness)
{
    close(witness->socket);
    witness->pid = 0;
}

void witness_listen(struct witness *witness, bool waits)
{
    if (witness->pid && waits)
        ask(witness);
    struct pollfd ready = {witness->socket, POLLIN, 0};
    while (witness->pid && poll(&ready, 1, waits ? PATIENCE_MS : 0) > 0) {
        struct news news;
        if (recv(witness->socket, &news, sizeof news, 0) != sizeof news) {
            forget(witness);
        } else if (!news.number) {
            waits = false;
        } else if (news.from_terminal) {
            witness->from_terminal |= BIT(news.number - 1);
        } else {
            witness->from_programs[news.number].count++;
            witness->from_programs[news.number].last_ns = clock_now_ns();
        }
    }
}

void witness_stop(struct witness *witness)
{
    /* One that was killed may have been waited for, and its pid be another's. */
    witness_listen(witness, false);
    if (!witness->pid)
        return;
    kill(witness->pid, SIGKILL);
    waitpid(witness->pid, NULL, 0);
    forget(witness);
}
