#include "cli/client/token.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

enum { RANDOM_BYTES = 16, LOCATED_BYTES = PATH_MAX + 32 };

bool token_is_valid(const char *token)
{
    size_t size = 0;
    while (token[size] > ' ' && token[size] < 0x7f)
        size++;
    return size > 0 && size < TOKEN_BYTES && !token[size];
}

static int read_and_close(int fd, char token[TOKEN_BYTES])
{
    static const char space[] = " \t\r\n";
    char text[2 * TOKEN_BYTES] = "";
    int error = read(fd, text, sizeof text - 1) < 0 ? -errno : 0;
    close(fd);
    if (error)
        return error;
    char *start = text + (strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    start += strspn(start, space);
    size_t size = strlen(start);
    while (size > 0 && strchr(space, start[size - 1]))
        start[--size] = '\0';
    if (!token_is_valid(start))
        return -EINVAL;
    memcpy(token, start, size + 1);
    return 0;
}

int token_read(const char *path, char token[TOKEN_BYTES])
{
    token[0] = '\0';
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? -errno : read_and_close(fd, token);
}

static int read_private(const char *path, char token[TOKEN_BYTES])
{
    token[0] = '\0';
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return -errno;
    struct stat file;
    if (fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && file.st_uid == geteuid() &&
        !(file.st_mode & 077U))
        return read_and_close(fd, token);
    close(fd);
    return -EPERM;
}

/* Finds "NAME=value", or "NAME" and then "value", in a list under /proc. The last one counts. */
static int find_setting(pid_t pid, const char *list, const char *name, char value[PATH_MAX])
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", (int)pid, list);
    FILE *file = fopen(path, "re");
    if (!file)
        return -errno;
    char *word = NULL;
    size_t capacity = 0;
    size_t length = strlen(name);
    for (bool follows = false; getdelim(&word, &capacity, '\0', file) > 0;) {
        if (follows || (strncmp(word, name, length) == 0 && word[length] == '='))
            snprintf(value, PATH_MAX, "%s", follows ? word : word + length + 1);
        follows = strcmp(word, name) == 0;
    }
    free(word);
    fclose(file);
    return 0;
}

/* The file that a path means to that process. */
static void locate(pid_t pid, const char *given, char path[LOCATED_BYTES])
{
    snprintf(path, LOCATED_BYTES, "/proc/%d/%s/%s", (int)pid, given[0] == '/' ? "root" : "cwd",
             given);
}

int token_of_daemon(pid_t pid, char token[TOKEN_BYTES])
{
    char given[PATH_MAX] = "";
    token[0] = '\0';
    int error = find_setting(pid, "cmdline", "--token-file", given);
    if (!error && !given[0])
        error = find_setting(pid, "environ", "MILLIMON_TOKEN_FILE", given);
    if (error || !given[0])
        return error;
    char path[LOCATED_BYTES];
    locate(pid, given, path);
    /* A pipe would block, and /dev/stdin would be ours rather than the daemon's. */
    struct stat file;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) || strncmp(given, "/dev/std", 8) == 0 ||
        strncmp(given, "/dev/fd/", 8) == 0)
        return -EINVAL;
    return token_read(path, token);
}

int token_provide(const char *path)
{
    char token[TOKEN_BYTES];
    if (read_private(path, token) == 0)
        return 0;
    unsigned char random[RANDOM_BYTES];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return -errno;
    for (size_t i = 0; i < RANDOM_BYTES; i++)
        snprintf(token + 2 * i, 3, "%02x", random[i]);
    unlink(path);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;
    int error = dprintf(fd, "%s\n", token) < 0 ? -errno : 0;
    close(fd);
    return error;
}

int token_forget(pid_t pid)
{
    char socket[PATH_MAX] = "", given[PATH_MAX] = "", path[LOCATED_BYTES];
    find_setting(pid, "cmdline", "--socket", socket);
    find_setting(pid, "cmdline", "--token-file", given);
    size_t length = strlen(socket);
    if (length == 0 || strncmp(given, socket, length) != 0 ||
        strcmp(given + length, TOKEN_SUFFIX) != 0)
        return -EINVAL;
    locate(pid, given, path);
    return unlink(path) == 0 || errno == ENOENT ? 0 : -errno;
}
