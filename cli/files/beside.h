#ifndef CLI_FILES_BESIDE_H
#define CLI_FILES_BESIDE_H

#include <limits.h>
#include <stdbool.h>

/* Finds a file by its path from millimon's own folder. False if it is not there. */
bool beside_find(const char *name, char path[PATH_MAX]);

#endif
