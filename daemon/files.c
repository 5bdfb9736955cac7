#include "daemon/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/alloc.h"
#include "daemon/log.h"

enum { TEXT_MAX_BYTES = 1 << 20, TOKEN_MAX_BYTES = 1024 };

bool files_make_folder(const char *path)
{
    char *prefix = alloc_text(path);
    bool made = true;
    for (size_t end = 1; made && end <= strlen(path); end++) {
        prefix[end] = '\0';
        if (path[end] == '/' || path[end] == '\0')
            made = mkdir(prefix, 0700) == 0 || errno == EEXIST;
        if (!made)
            log_line(LOG_ERR, "cannot create %s: %s", prefix, strerror(errno));
        prefix[end] = path[end];
    }
    free(prefix);
    return made;
}

bool files_lock(const char *stem, const char *suffix, const char *what)
{
    char path[PATH_MAX + 16];
    snprintf(path, sizeof path, "%s%s", stem, suffix);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno == EWOULDBLOCK)
        log_line(LOG_ERR, "the %s %s is in use by another millimond", what, stem);
    else
        log_line(LOG_ERR, "cannot lock the %s %s: %s", what, stem, strerror(errno));
    if (fd >= 0)
        close(fd);
    return false;
}

/* A home is often shared between machines, and SQLite's log does not work across them. */
static int default_state(const char *host, char path[PATH_MAX])
{
    const char *service = getenv("STATE_DIRECTORY");
    const char *state = getenv("XDG_STATE_HOME");
    const char *home = getenv("HOME");
    if (service && service[0])
        return snprintf(path, PATH_MAX, "%s", service);
    if (state && state[0] == '/')
        return snprintf(path, PATH_MAX, "%s/millimon/%s", state, host);
    return home && home[0] ? snprintf(path, PATH_MAX, "%s/.local/state/millimon/%s", home, host)
                           : PATH_MAX;
}

bool files_claim_state(const char *given, const char *host, char path[PATH_MAX])
{
    if ((given ? snprintf(path, PATH_MAX, "%s", given) : default_state(host, path)) >= PATH_MAX)
        return log_failure(
            "no place for the history: HOME is not set, or the path is too long; give --state-dir");
    return files_make_folder(path) && files_lock(path, "/lock", "state folder");
}

bool files_read_text(const char *path, char **out)
{
    if (!path)
        return true;
    FILE *file = fopen(path, "re");
    char *text = alloc_zeroed(TEXT_MAX_BYTES + 1, 1);
    size_t size = file ? fread(text, 1, TEXT_MAX_BYTES, file) : 0;
    if (!file || ferror(file))
        log_line(LOG_ERR, "cannot read %s: %s", path, strerror(errno));
    else if (size == TEXT_MAX_BYTES || strlen(text) != size)
        log_line(LOG_ERR, "%s must be ASCII or UTF-8 text of less than 1 MB", path);
    else
        *out = alloc_text(text);
    if (file)
        fclose(file);
    free(text);
    return *out;
}

bool files_read_token(const char *path, char **out)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    static const char space[] = " \t\r\n";
    if (!path || !files_read_text(path, out))
        return !path;
    const char *start = *out + (strncmp(*out, byte_order_mark, 3) == 0 ? 3 : 0);
    start += strspn(start, space);
    size_t size = 0;
    while (start[size] > ' ' && start[size] < 0x7f)
        size++;
    if (size == 0 || size > TOKEN_MAX_BYTES || start[size + strspn(start + size, space)] != '\0')
        return log_failure(
            "%s must hold one token: 1 to %d printable ASCII characters, without spaces", path,
            TOKEN_MAX_BYTES);
    memmove(*out, start, size);
    (*out)[size] = '\0';
    return true;
}
