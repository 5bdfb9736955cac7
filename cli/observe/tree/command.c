#include "cli/observe/tree/command.h"

#include <errno.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>

enum { NAME_BYTES = 15 /* that the kernel keeps */ };

bool command_lines_are_hidden(void)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    bool is_hidden = false;
    /* The last mount there is the one in force, and the option is listed only if it hides. */
    for (const struct mntent *mount; mounts && (mount = getmntent(mounts));)
        if (strcmp(mount->mnt_dir, "/proc") == 0)
            is_hidden = hasmntopt(mount, "hidepid");
    if (mounts)
        endmntent(mounts);
    return is_hidden;
}

bool command_may_be_messenger(const char *name)
{
    return strncmp(name, program_invocation_short_name, NAME_BYTES) == 0;
}

bool command_is_messenger(const char *words, size_t size)
{
    static const char *const commands[] = {"event", "phase", "mark"};
    size_t second = strnlen(words, size) + 1;
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
        if (second + strlen(commands[i]) < size &&
            memcmp(words + second, commands[i], strlen(commands[i]) + 1) == 0)
            return true;
    return false;
}
