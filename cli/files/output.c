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

/* The signal handler reads these, so they change only while those signals are held. */
static struct atomic_file *files;
static size_t file_count;

static struct {
    FILE *stream;
    int fd;         /* negative unless a file is open */
    bool is_atomic; /* it is the last of `files` */
    int error;      /* the first negative errno; `name` then stays */
    char name[PATH_MAX];
} current = {.fd = -1};

static const int fatal_signals[] = {SIGHUP, SIGINT, SIGABRT, SIGPIPE, SIGTERM};

static void remove_files_and_die(int number)
{
    for (size_t i = 0; i < file_count; i++)
        unlink(files[i].path);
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

static int open_atomic(const char *target, const struct stat *old)
{
    sigset_t before = hold_signals();
    for (size_t i = 0; i < sizeof fatal_signals / sizeof fatal_signals[0]; i++)
        if (signal(fatal_signals[i], remove_files_and_die) == SIG_IGN)
            signal(fatal_signals[i], SIG_IGN);
    files = alloc_grow(files, file_count, sizeof *files);
    int error = atomic_file_open(&files[file_count], AT_FDCWD, target, old);
    current.is_atomic = !error;
    file_count += !error;
    sigprocmask(SIG_SETMASK, &before, NULL);
    return error ? error : files[file_count - 1].fd;
}

bool output_is_standard(const char *path)
{
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0 ||
           strcmp(path, "/dev/fd/1") == 0;
}

/* Returns a descriptor or a negative errno. */
static int open_target(const char *path)
{
    struct stat old;
    bool standard = output_is_standard(path);
    if (!standard && stat(path, &old) != 0)
        return errno == ENOENT ? open_atomic(path, NULL) : -errno;
    if (standard || !S_ISREG(old.st_mode)) {
        int fd = standard ? dup(STDOUT_FILENO) : open(path, O_WRONLY | O_CLOEXEC);
        return fd < 0 ? -errno : fd;
    }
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

static void note(int error)
{
    if (!current.error && error < 0)
        current.error = error;
}

static void end_file(void)
{
    if (current.fd < 0)
        return;
    fflush(current.stream); /* write_through notes any failure */
    if (current.is_atomic)
        note(atomic_file_close(&files[file_count - 1], !current.error));
    else if (close(current.fd) != 0)
        note(-errno);
    current.fd = -1;
    current.is_atomic = false;
}

FILE *output_next(const char *path, const char *suffix)
{
    end_file();
    if (!current.stream)
        current.stream =
            alloc_checked(fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_through}));
    signal(SIGXFSZ, SIG_IGN);
    if (current.error)
        return current.stream;
    bool fits = snprintf(current.name, sizeof current.name, "%s%s", path, suffix) < PATH_MAX;
    current.fd = fits ? open_target(current.name) : -ENAMETOOLONG;
    note(current.fd);
    return current.stream;
}

int output_finish(int status)
{
    end_file();
    sigset_t before = hold_signals();
    while (file_count > 0) {
        struct atomic_file *file = &files[--file_count];
        bool keep = status == EXIT_SUCCESS && !current.error;
        if (keep)
            snprintf(current.name, sizeof current.name, "%s", file->target);
        note(atomic_file_finish(file, keep));
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (!current.error)
        return status;
    return complain("cannot write to %.800s: %s",
                    strcmp(current.name, "-") ? current.name : "standard output",
                    strerror(-current.error));
}
