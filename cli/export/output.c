#include "cli/export/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/usage.h"

struct draft {
    struct draft *next;
    char *target; /* in the same allocation */
    char path[];
};

/* The signal handler reads this list, so it changes only while those signals are held. */
static struct draft *drafts;

static struct {
    FILE *stream;
    int fd;
    bool is_draft;
    int error; /* the first errno; `name` then stays */
    char name[PATH_MAX];
} current;

static const int fatal_signals[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM};

static void remove_drafts_and_die(int number)
{
    for (const struct draft *draft = drafts; draft; draft = draft->next)
        unlink(draft->path);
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
        if (signal(fatal_signals[i], remove_drafts_and_die) == SIG_IGN)
            signal(fatal_signals[i], SIG_IGN);
}

static void check(bool succeeded)
{
    if (!succeeded && !current.error)
        current.error = errno;
}

/* These return a descriptor, or -1 with errno set. */

static int open_draft(const char *target, mode_t mode)
{
    static const char pattern[] = ".millimon-XXXXXX";
    const char *slash = strrchr(target, '/');
    int folder = slash ? (int)(slash + 1 - target) : 0;
    struct draft *draft = malloc(sizeof *draft + 2 * strlen(target) + sizeof pattern + 1);
    if (!draft)
        return -1;
    draft->target = draft->path + sprintf(draft->path, "%.*s%s", folder, target, pattern) + 1;
    memcpy(draft->target, target, strlen(target) + 1);

    sigset_t before = hold_signals();
    if (!drafts)
        catch_signals();
    int fd = mkostemp(draft->path, O_CLOEXEC);
    if (fd < 0) {
        free(draft);
    } else {
        fchmod(fd, mode); /* some file systems have no modes */
        draft->next = drafts;
        drafts = draft;
        current.is_draft = true;
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return fd;
}

static int open_target(const char *path)
{
    current.is_draft = false;
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return dup(STDOUT_FILENO);
    mode_t mask = umask(0);
    umask(mask);
    struct stat old;
    if (stat(path, &old) != 0)
        return errno == ENOENT ? open_draft(path, DEFFILEMODE & ~mask) : -1;
    if (!S_ISREG(old.st_mode))
        return open(path, O_WRONLY | O_CLOEXEC);
    /* Renaming would replace a link and not its file, and would ignore a read-only mode. */
    char real[PATH_MAX];
    if (!realpath(path, real) || access(real, W_OK) != 0)
        return -1;
    return open_draft(real, old.st_mode & ACCESSPERMS);
}

/* stdio would remember that a write failed, but not why. */
static ssize_t write_through(void *cookie, const char *data, size_t size)
{
    (void)cookie;
    size_t done = 0;
    while (done < size && !current.error) {
        ssize_t put = write(current.fd, data + done, size - done);
        check(put >= 0);
        done += put > 0 ? (size_t)put : 0;
    }
    return (ssize_t)done;
}

static void end_file(void)
{
    if (!current.stream)
        return;
    check(fclose(current.stream) == 0);
    check(!current.is_draft || fsync(current.fd) == 0);
    check(close(current.fd) == 0);
    current.stream = NULL;
}

FILE *output_next(const char *path, const char *suffix)
{
    end_file();
    if (current.error)
        return NULL;
    signal(SIGXFSZ, SIG_IGN);
    if (snprintf(current.name, sizeof current.name, "%s%s", path, suffix) >= PATH_MAX) {
        current.error = ENAMETOOLONG;
        return NULL;
    }
    current.fd = open_target(current.name);
    if (current.fd >= 0)
        current.stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_through});
    check(current.stream != NULL);
    return current.stream;
}

int output_finish(int status)
{
    end_file();
    sigset_t before = hold_signals();
    while (drafts) {
        struct draft *draft = drafts;
        if (status != EXIT_SUCCESS || current.error) {
            unlink(draft->path);
        } else if (rename(draft->path, draft->target) != 0) {
            current.error = errno;
            snprintf(current.name, sizeof current.name, "%s", draft->target);
            continue;
        }
        drafts = draft->next;
        free(draft);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (!current.error)
        return status;
    return usage_failure("cannot write to %.800s: %s",
                         strcmp(current.name, "-") ? current.name : "standard output",
                         strerror(current.error));
}
