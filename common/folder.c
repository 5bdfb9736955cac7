#include "common/folder.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct path path_with(const char *path, const char *suffix)
{
    struct path result;
    snprintf(result.text, sizeof result.text, "%.*s%s", PATH_MAX, path, suffix);
    return result;
}

int folder_make(const char *path, mode_t mode)
{
    char prefix[PATH_MAX];
    int error = -ENOENT;
    if (access(path, F_OK) == 0)
        return 0;
    for (int length = 1; path[length - 1] && length < PATH_MAX; length++) {
        if (path[length] && path[length] != '/')
            continue;
        snprintf(prefix, sizeof prefix, "%.*s", length, path);
        if (mkdir(prefix, mode) != 0 && errno != EEXIST && error == -ENOENT)
            error = -errno;
    }
    return access(path, F_OK) == 0 ? 0 : error;
}

int folder_make_for(const char *file, bool must_be_private)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", file);
    const char *folder = dirname(copy);
    struct stat status;
    int error = folder_make(folder, 0700);
    if (error || !must_be_private)
        return error;
    bool is_private = lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) &&
                      status.st_uid == geteuid() && !(status.st_mode & 022U);
    return is_private ? 0 : -EPERM;
}
