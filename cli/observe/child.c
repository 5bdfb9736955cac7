#include "cli/observe/child.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/files/descriptors.h"
#include "cli/terminal/complain.h"
#include "proto/frames/id.h"
#include "proto/sender/batch.h"
#include "proto/sender/identity.h"

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

void child_fill_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) < 0)
            return;
}

static bool is_pipe(int fd)
{
    struct stat file;
    return fstat(fd, &file) == 0 && S_ISFIFO(file.st_mode);
}

void child_prepare(struct child *child, char **command)
{
    *child = (struct child){.command = command, .gate = -1, .signals = -1};
    child_fill_streams();
    child->is_piped = is_pipe(STDOUT_FILENO) || is_pipe(STDERR_FILENO);
    sigset_t from_writing;
    sigemptyset(&from_writing);
    sigaddset(&from_writing, SIGPIPE);
    sigaddset(&from_writing, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &from_writing, &child->mask);
    /* If it were ignored, the kernel would discard the child's status and figures. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &child->on_child);
}

_Noreturn void child_exec(const struct child *child)
{
    sigaction(SIGCHLD, &child->on_child, NULL);
    sigprocmask(SIG_SETMASK, &child->mask, NULL);
    execvp(child->command[0], child->command);
    int error = errno;
    signal(SIGPIPE, SIG_IGN);
    bool is_shell_text = error == ENOENT && !child->command[1] && strchr(child->command[0], ' ');
    complain("cannot run %s: %s%s", child->command[0], strerror(error),
             is_shell_text ? "; leave out the quotes, or put sh -c before them" : "");
    _exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static _Noreturn void wait_and_exec(const struct child *child, int gate,
                                    const uint8_t family[FRAME_ID_BYTES])
{
    const char *step = identity_slurm_step();
    setenv(IDENTITY_FAMILY_VARIABLE, id_format(family).text, 1);
    setenv(IDENTITY_JOB_VARIABLE, batch_job(), 1);
    setenv(IDENTITY_STEP_VARIABLE, step ? step : "", 1);
    char nothing;
    while (read(gate, &nothing, 1) < 0 && errno == EINTR)
        continue;
    struct rusage usage;
    if (getrusage(RUSAGE_SELF, &usage) == 0)
        *child->image_kb = usage.ru_maxrss;
    child_exec(child);
}

/* Whoever is at the other end of the command's pipes must see when it closes them. */
static void let_go_of_descriptors(struct child *child)
{
    descriptors_close_others(child->gate, child->signals);
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    child_fill_streams();
}

int child_start(struct child *child, const uint8_t family[FRAME_ID_BYTES])
{
    /* A fault of this program's own still kills it, blocked or not. */
    sigset_t all;
    sigfillset(&all);
    int gate[2];
    child->image_kb = mmap(NULL, sizeof *child->image_kb, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (child->image_kb == MAP_FAILED ||
        (child->signals = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC)) < 0 ||
        pipe2(gate, O_CLOEXEC) < 0)
        return -errno;
    sigprocmask(SIG_BLOCK, &all, NULL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if ((child->pid = fork()) < 0) {
        int error = -errno;
        prctl(PR_SET_CHILD_SUBREAPER, 0);
        return error;
    }
    if (child->pid == 0) {
        close(gate[1]);
        wait_and_exec(child, gate[0], family);
    }
    close(gate[0]);
    child->gate = gate[1];
    let_go_of_descriptors(child);
    return 0;
}

void child_release(struct child *child)
{
    /* A later child of this program may have a copy, so closing alone would not do. */
    while (write(child->gate, "", 1) < 0 && errno == EINTR)
        continue;
    close(child->gate);
    child->gate = -1;
}
