#include "cli/bench/process.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/bench/interrupt.h"
#include "cli/files/beside.h"
#include "cli/terminal/format.h"

enum { PIPE_BYTES = 65536 };

/* From here to process_start, the code runs in the child. */
static _Noreturn void give_up(const char *subject)
{
    dprintf(STDERR_FILENO, "%s: %s\n", subject, strerror(errno));
    _exit(EXIT_FAILURE);
}

static void set_variable(const char *name, const char *value)
{
    char *passed = NULL;
    if (asprintf(&passed, STOPWATCH_PASS_PREFIX "%s", name) < 0 || unsetenv(name) != 0 ||
        (value ? setenv(passed, value, 1) : unsetenv(passed)) != 0)
        give_up(name);
    free(passed);
}

static void take_environment(const struct process_plan *plan)
{
    char **kept = environ;
    for (char **entry = environ; *entry; entry++)
        if (!plan->forget || strncmp(*entry, plan->forget, strlen(plan->forget)) != 0)
            *kept++ = *entry;
    *kept = NULL;
    for (const struct variable *variable = plan->variables; variable->name; variable++)
        set_variable(variable->name, variable->value);
    for (size_t i = 0; i < sizeof plan->environments / sizeof plan->environments[0]; i++) {
        const cJSON *item;
        cJSON_ArrayForEach (item, plan->environments[i])
            set_variable(item->string, cJSON_GetStringValue(item));
    }
}

static void redirect(int fd, const char *path, int flags)
{
    int opened = open(path, flags, 0600);
    if (opened < 0 || dup2(opened, fd) < 0)
        give_up(path);
    if (opened != fd)
        close(opened);
}

static _Noreturn void become_stopwatch(const char *path, const struct process_plan *plan,
                                       int socket, int output)
{
    /* It must outlive a SIGKILL to millimon's process group, to clean up. */
    setpgid(0, 0);
    /* Moved up first, since they may have the numbers that are about to be taken. */
    socket = fcntl(socket, F_DUPFD_CLOEXEC, STOPWATCH_FD + 1);
    output = fcntl(output, F_DUPFD_CLOEXEC, STOPWATCH_FD + 1);
    if (dup2(output, STDOUT_FILENO) < 0 || dup2(output, STDERR_FILENO) < 0 ||
        dup2(socket, STOPWATCH_FD) < 0)
        give_up("dup2");
    redirect(STDIN_FILENO, plan->input ? plan->input : "/dev/null", O_RDONLY);
    if (plan->output)
        redirect(STDOUT_FILENO, plan->output, O_WRONLY | O_CREAT | O_TRUNC);
    if (plan->folder && chdir(plan->folder) != 0)
        give_up(plan->folder);
    take_environment(plan);

    struct figure timeout = format_figure("%.0f", ceil(plan->timeout_s * 1e9));
    const char *words[2 + PROCESS_WORDS_MOST + 1] = {STOPWATCH_NAME, timeout.text};
    for (int i = 0; plan->words[i]; i++) {
        assert(i < PROCESS_WORDS_MOST);
        words[2 + i] = plan->words[i];
    }
    execv(path, (char *const *)words);
    give_up("cannot start the command");
}

int process_start(struct process *process, const struct process_plan *plan,
                  struct failed_step *failure)
{
    char path[PATH_MAX];
    if (!beside_find(STOPWATCH_NAME, path) &&
        !beside_find(STOPWATCH_FOLDER "/" STOPWATCH_NAME, path))
        return failed_step_set(failure, -ENOENT,
                               "cannot find " STOPWATCH_NAME
                               " beside millimon, nor in " STOPWATCH_FOLDER " from there");
    int sockets[2] = {-1, -1};
    int pipe[2] = {-1, -1};
    pid_t pid = -1;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) == 0 &&
        pipe2(pipe, O_CLOEXEC) == 0 && fcntl(pipe[0], F_SETFL, O_NONBLOCK) == 0)
        pid = fork();
    if (pid == 0)
        become_stopwatch(path, plan, sockets[1], pipe[1]);
    int error = pid < 0 ? -errno : 0;
    close(sockets[1]);
    close(pipe[1]);
    if (error) {
        close(sockets[0]);
        close(pipe[0]);
        return failed_step_set(failure, error, "cannot start a process: %s", strerror(-error));
    }
    *process = (struct process){pid, sockets[0], pipe[0], plan->timeout_s};
    return 0;
}

bool process_has_ended(const struct process *process)
{
    return poll(&(struct pollfd){process->socket, POLLIN, 0}, 1, 0) > 0;
}

void process_stop(const struct process *process)
{
    shutdown(process->socket, SHUT_WR);
}

/* Reads a pipeful. Returns false once no writer is left. */
static bool take_output(int fd, struct failed_step *failure)
{
    char piece[PIPE_BYTES];
    ssize_t got = read(fd, piece, sizeof piece);
    if (got > 0)
        failed_step_add_output(failure, piece, (size_t)got);
    return got != 0;
}

static int judge(const struct process *process, const struct reading *reading,
                 struct failed_step *failure)
{
    int status = reading->wait_status;
    if (reading->end == STOPWATCH_TIMED_OUT)
        return failed_step_set(failure, -ETIMEDOUT, "timed out after %g s", process->timeout_s);
    if (reading->end == STOPWATCH_STOPPED)
        return failed_step_set(failure, -EINTR, "stopped by a signal");
    if (WIFSIGNALED(status))
        return failed_step_set(failure, -ECHILD, "killed by signal %d (%s)", WTERMSIG(status),
                               strsignal(WTERMSIG(status)));
    return status ? failed_step_set(failure, -ECHILD, "exit %d", WEXITSTATUS(status)) : 0;
}

int process_finish(struct process *process, struct reading *reading, struct failed_step *failure)
{
    enum { READING, OUTPUT, INTERRUPT, COUNT };
    struct pollfd watched[COUNT] = {
        {process->socket, POLLIN, 0}, {process->output, POLLIN, 0}, {interrupt_fd(), POLLIN, 0}};
    while (!watched[READING].revents) {
        poll(watched, COUNT, -1);
        if (watched[OUTPUT].revents && !take_output(process->output, failure))
            watched[OUTPUT].fd = -1;
        if (watched[INTERRUPT].revents) {
            process_stop(process);
            watched[INTERRUPT].fd = -1;
        }
    }
    bool has_reading = read(process->socket, reading, sizeof *reading) == sizeof *reading;
    waitpid(process->pid, NULL, 0);
    process->pid = 0;
    take_output(process->output, failure);
    close(process->socket);
    close(process->output);
    if (interrupt_pending())
        return failed_step_set(failure, -EINTR, "interrupted");
    return has_reading ? judge(process, reading, failure)
                       : failed_step_set(failure, -ECHILD, "the command could not be timed");
}
