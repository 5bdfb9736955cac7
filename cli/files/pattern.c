#include "cli/files/pattern.h"

#include <errno.h>
#include <stdio.h>

int pattern_expand(const char *pattern, const char *host, int rank, char path[PATH_MAX])
{
    size_t size = 0;
    path[0] = '\0';
    for (const char *next = pattern; *next && size < PATH_MAX; next++) {
        char *out = path + size;
        if (*next != '%' || *++next == '%')
            size += (size_t)snprintf(out, PATH_MAX - size, "%c", *next);
        else if (*next == 'h')
            size += (size_t)snprintf(out, PATH_MAX - size, "%s", host);
        else if (*next == 'r')
            size += (size_t)snprintf(out, PATH_MAX - size, "%d", rank < 0 ? 0 : rank);
        else
            return -EINVAL;
    }
    return size < PATH_MAX ? 0 : -ENAMETOOLONG;
}
