#include "cli/files/beside.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

bool beside_find(const char *name, char path[PATH_MAX])
{
    char self[PATH_MAX] = "", joined[2 * PATH_MAX];
    if (readlink("/proc/self/exe", self, sizeof self - 1) <= 0)
        return false;
    snprintf(joined, sizeof joined, "%s/%s", dirname(self), name);
    return realpath(joined, path);
}
