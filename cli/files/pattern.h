/* Paths in which %h stands for the host, %r for the rank and %% for a percent sign. */
#ifndef CLI_FILES_PATTERN_H
#define CLI_FILES_PATTERN_H

#include <limits.h>

/* Returns 0, -EINVAL for another letter, or -ENAMETOOLONG. */
int pattern_expand(const char *pattern, const char *host, int rank, char path[PATH_MAX]);

#endif
