#include "cli/token.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

enum { RANDOM_BYTES = 16 };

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

int token_read_private(const char *path, char token[TOKEN_BYTES])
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

int token_provide(const char *path)
{
    char token[TOKEN_BYTES];
    if (token_read_private(path, token) == 0)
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
