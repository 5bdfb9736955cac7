#include "cli/files/descriptors.h"

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

/* close_range would need Linux 5.9. */
void descriptors_close_others(int kept, int also_kept)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fd != dirfd(folder) && fd != kept && fd != also_kept)
            close(fd);
    }
    closedir(folder);
}
