/* Profiles to and from paths. */
#include "cli/profile/profile.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/usage.h"

struct profile *profile_file_load(const char *path)
{
    bool standard = strcmp(path, "-") == 0;
    FILE *in = standard ? stdin : fopen(path, "re");
    if (!in) {
        usage_failure("cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    struct profile *profile = NULL;
    struct profile_error error;
    int status = profile_read(in, &profile, &error);
    if (standard)
        path = "standard input";
    else
        fclose(in);
    if (status < 0 && error.line)
        usage_failure("%s:%zu: %s", path, error.line, error.cause);
    else if (status < 0)
        usage_failure("cannot read %s: %s", path, error.cause);
    return profile;
}

/* Takes the descriptor, or -1 with errno set. */
static int write_and_close(struct profile *profile, int fd, bool durable)
{
    if (fd < 0)
        return -errno;
    FILE *out = fdopen(fd, "w");
    if (!out) {
        close(fd);
        return -ENOMEM;
    }
    int status = profile_write(profile, out);
    if (status == 0 && (fflush(out) != 0 || (durable && fsync(fd) != 0)))
        status = -errno;
    if (fclose(out) != 0 && status == 0)
        status = -errno;
    return status;
}

static int write_and_rename(struct profile *profile, const char *path, mode_t mode)
{
    const char *slash = strrchr(path, '/');
    char draft[PATH_MAX];
    if (snprintf(draft, sizeof draft, "%.*s.millimon-XXXXXX", slash ? (int)(slash + 1 - path) : 0,
                 path) >= (int)sizeof draft)
        return -ENAMETOOLONG;
    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return -errno;
    fchmod(fd, mode); /* some file systems have no modes */
    int status = write_and_close(profile, fd, true);
    if (status == 0 && rename(draft, path) != 0)
        status = -errno;
    if (status < 0)
        unlink(draft);
    return status;
}

/* Signals wait until the draft is renamed or removed, so that none is left behind. */
static int replace(struct profile *profile, const char *path, mode_t mode)
{
    sigset_t held, before;
    sigemptyset(&held);
    sigaddset(&held, SIGHUP);
    sigaddset(&held, SIGINT);
    sigaddset(&held, SIGTERM);
    signal(SIGXFSZ, SIG_IGN);
    sigprocmask(SIG_BLOCK, &held, &before);
    int status = write_and_rename(profile, path, mode);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status;
}

static mode_t new_file_mode(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return DEFFILEMODE & ~mask;
}

static int save(struct profile *profile, const char *path)
{
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return write_and_close(profile, dup(STDOUT_FILENO), false);
    struct stat old;
    if (stat(path, &old) != 0)
        return errno == ENOENT ? replace(profile, path, new_file_mode()) : -errno;
    if (!S_ISREG(old.st_mode))
        return write_and_close(profile, open(path, O_WRONLY | O_CLOEXEC), false);
    /* Renaming would replace a link and not its file, and would ignore a read-only mode. */
    char real[PATH_MAX];
    if (!realpath(path, real) || access(real, W_OK) != 0)
        return -errno;
    return replace(profile, real, old.st_mode & ACCESSPERMS);
}

int profile_file_save(struct profile *profile, const char *path)
{
    int status = save(profile, path);
    if (status == 0)
        return EXIT_SUCCESS;
    return usage_failure("cannot write to %s: %s", strcmp(path, "-") ? path : "standard output",
                         strerror(-status));
}
