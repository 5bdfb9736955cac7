#include "cli/files/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/files/atomic_file.h"
#include "cli/terminal/complain.h"
#include "common/alloc.h"

struct member {
    struct member *next;
    struct atomic_file file;
};

/* The signal handler reads this list, so it changes only while those signals are held. */
static struct member *members;

static struct {
    FILE *stream;
    int fd;
    struct atomic_file *file; /* NULL for what is written to as it is */
    int error;                /* the first negative errno; `name` then stays */
    char name[PATH_MAX];
} current;

static const int fatal_signals[] = {SIGHUP, SIGINT, SIGABRT, SIGPIPE, SIGTERM};

static void remove_files_and_die(int number)
{
    for (const struct member *member = members; member; member = member->next)
        atomic_file_remove(&member->file); /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
    signal(number, SIG_DFL);
    raise(number);
}

/* Returns the mask to go back to. */
static sigset_t hold_signals(void)
{
    sigset_t held, before;
    sigemptyset(&held);
    for (size_t i = 0; i < sizeof fatal_signals / sizeof fatal_signals[0]; i++)
        sigaddset(&held, fatal_signals[i]);
    sigprocmask(SIG_BLOCK, &held, &before);
    return before;
}

static void catch_signals(void)
{
    for (size_t i = 0; i < sizeof fatal_signals / sizeof fatal_signals[0]; i++)
        if (signal(fatal_signals[i], remove_files_and_die) == SIG_IGN)
            signal(fatal_signals[i], SIG_IGN);
}

static void note(int error)
{
    if (!current.error)
        current.error = error;
}

static int open_atomic(const char *target, const struct stat *old)
{
    struct member *member = alloc_zeroed(1, sizeof *member);
    sigset_t before = hold_signals();
    if (!members)
        catch_signals();
    int error = atomic_file_open(&member->file, AT_FDCWD, target, old);
    if (error) {
        free(member);
    } else {
        member->next = members;
        members = member;
        current.file = &member->file;
        current.fd = member->file.fd;
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return error;
}

bool output_is_standard(const char *path)
{
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0 ||
           strcmp(path, "/dev/fd/1") == 0;
}

static int take_descriptor(int fd)
{
    current.fd = fd;
    current.file = NULL;
    return fd < 0 ? -errno : 0;
}

static int open_target(const char *path)
{
    if (output_is_standard(path))
        return take_descriptor(dup(STDOUT_FILENO));
    struct stat old;
    if (stat(path, &old) != 0)
        return errno == ENOENT ? open_atomic(path, NULL) : -errno;
    if (!S_ISREG(old.st_mode))
        return take_descriptor(open(path, O_WRONLY | O_CLOEXEC));
    /* Renaming would replace a link and not its file, and would ignore a read-only mode. */
    char real[PATH_MAX];
    if (!realpath(path, real) || access(real, W_OK) != 0)
        return -errno;
    return open_atomic(real, &old);
}

/* stdio would remember that a write failed, but not why. */
static ssize_t write_through(void *cookie, const char *data, size_t size)
{
    (void)cookie;
    if (!current.error)
        current.error = atomic_file_write(current.fd, data, size);
    return current.error ? 0 : (ssize_t)size;
}

static void end_file(void)
{
    if (!current.stream)
        return;
    fclose(current.stream); /* write_through has noted any failure */
    current.stream = NULL;
    if (current.file)
        note(atomic_file_close(current.file, !current.error));
    else if (close(current.fd) != 0)
        note(-errno);
}

FILE *output_next(const char *path, const char *suffix)
{
    end_file();
    if (current.error)
        return NULL;
    signal(SIGXFSZ, SIG_IGN);
    if (snprintf(current.name, sizeof current.name, "%s%s", path, suffix) >= PATH_MAX)
        current.error = -ENAMETOOLONG;
    else
        current.error = open_target(current.name);
    if (current.error)
        return NULL;
    current.stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_through});
    note(current.stream ? 0 : -ENOMEM);
    return current.stream;
}

int output_finish(int status)
{
    end_file();
    sigset_t before = hold_signals();
    while (members) {
        struct member *member = members;
        if (status != EXIT_SUCCESS || current.error)
            atomic_file_remove(&member->file);
        else if ((current.error = atomic_file_keep(&member->file)))
            snprintf(current.name, sizeof current.name, "%s", member->file.target);
        members = member->next;
        atomic_file_free(&member->file);
        free(member);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (!current.error)
        return status;
    return complain("cannot write to %.800s: %s",
                    strcmp(current.name, "-") ? current.name : "standard output",
                    strerror(-current.error));
}
