#include "proto/sender/pid_namespace.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/sender/parse.h"

uint32_t pid_namespace_own(void)
{
    struct stat file;
    return stat("/proc/self/ns/pid", &file) == 0 ? (uint32_t)file.st_ino : 0;
}

bool pid_namespace_has_proc(void)
{
    char text[PARSE_STATUS_BYTES] = "";
    int fd = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    int64_t pid = 0, inner_pid;
    bool is_read = read(fd, text, sizeof text - 1) > 0 && parse_keyed(text, "Tgid:", &pid);
    close(fd);
    return is_read && pid == getpid() && !parse_inner_pid(text, &inner_pid);
}
