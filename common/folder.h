/* Paths, and making folders. A call that can fail returns 0 or a negative errno. */
#ifndef COMMON_FOLDER_H
#define COMMON_FOLDER_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

struct path {
    char text[PATH_MAX + 32];
};

/* For a short suffix. */
struct path path_with(const char *path, const char *suffix);

/* With its parents, unless it is there. Others may be making the same ones. */
int folder_make(const char *path, mode_t mode);

/* Makes the folder that a file is to lie in, for this user. -EPERM: it `must_be_private`, as where
 * anyone could have made it first, and others can write to it. */
int folder_make_for(const char *file, bool must_be_private);

#endif
