#include "daemon/files.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "daemon/log.h"

enum { TEXT_MAX_BYTES = 1 << 20, TOKEN_MAX_BYTES = 1024 };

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

void files_state_folder(const char *given, const char *host, char path[PATH_MAX])
{
    if ((given ? snprintf(path, PATH_MAX, "%s", given) : default_state(host, path)) >= PATH_MAX)
        log_fatal(
            "no place for the history: HOME is not set, or the path is too long; give --state-dir");
}

void files_read_text(const char *path, char **out)
{
    FILE *file = fopen(path, "re");
    char *text = *out = alloc_zeroed(TEXT_MAX_BYTES + 1, 1);
    size_t size = file ? fread(text, 1, TEXT_MAX_BYTES, file) : 0;
    if (!file || ferror(file))
        log_fatal("cannot read %s: %s", path, strerror(errno));
    if (size == TEXT_MAX_BYTES || strlen(text) != size)
        log_fatal("%s must be ASCII or UTF-8 text of less than 1 MB", path);
    fclose(file);
    *out = alloc_resize(text, size + 1, 1);
}

void files_read_token(const char *path, char **out)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    static const char space[] = " \t\r\n";
    files_read_text(path, out);
    char *text = *out;
    const char *start = text + (strncmp(text, byte_order_mark, 3) == 0 ? 3 : 0);
    start += strspn(start, space);
    size_t size = 0;
    while (start[size] > ' ' && start[size] < 0x7f)
        size++;
    if (size == 0 || size > TOKEN_MAX_BYTES || start[size + strspn(start + size, space)] != '\0')
        log_fatal("%s must hold one token: 1 to %d printable ASCII characters, without spaces",
                  path, TOKEN_MAX_BYTES);
    memmove(text, start, size);
    text[size] = '\0';
}
