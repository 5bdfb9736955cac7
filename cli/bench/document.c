#include "cli/bench/document.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/terminal/complain.h"
#include "common/alloc.h"
#include "common/utf8.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { FILE_MOST_MIB = 4, PATH_BYTES = 256 };

/* Columns count characters, as editors do. */
static int refuse(const char *path, const char *text, const char *place, const char *cause)
{
    int line = 1, column = 1;
    for (const char *at = text; at < place; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + !utf8_continues(*at);
    }
    complain("%s:%d:%d: %s", path, line, column, cause);
    return -EINVAL;
}

static int parse(struct document *document, const char *text, const char *end)
{
    /* cJSON lets any bytes through, and would cut a command short at a NUL. */
    bool escaped = false;
    for (const char *at = text; at < end;) {
        size_t size = utf8_decode(at, SIZE_MAX, &(uint32_t){0});
        if (size == 0 || !*at)
            return refuse(document->path, text, at,
                          "this is not UTF-8 text; save the file as UTF-8");
        if (!escaped && strncmp(at, "\\u0000", 6) == 0)
            return refuse(document->path, text, at, "a string cannot hold \\u0000");
        escaped = !escaped && *at == '\\';
        at += size;
    }
    const char *stop = text;
    document->root = cJSON_ParseWithOpts(text, &stop, true);
    return document->root ? 0 : refuse(document->path, text, stop, "this is not valid JSON");
}

int document_read(struct document *document, const char *path)
{
    const size_t most = (size_t)FILE_MOST_MIB << 20U;
    *document = (struct document){.path = path};
    char *text = alloc_zeroed(most + 2, 1);
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(text, 1, most + 1, file) : 0;
    int error = !file || ferror(file) ? -EIO : size > most ? -EINVAL : 0;
    if (error == -EIO)
        complain("cannot read %s: %s", path, strerror(errno));
    else if (error)
        complain("%s: a suite file has at most %d MiB", path, FILE_MOST_MIB);
    else
        error = parse(document, text + (strncmp(text, BYTE_ORDER_MARK, 3) ? 0 : 3), text + size);
    if (file)
        fclose(file);
    free(text);
    return error;
}

/* Extends `path` from `item` to the wanted one. cJSON bounds the depth. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool locate(const cJSON *item, const cJSON *wanted, char path[PATH_BYTES])
{
    size_t length = strlen(path);
    int index = 0;
    for (const cJSON *child = item->child; child && item != wanted; child = child->next) {
        if (child->string)
            snprintf(path + length, PATH_BYTES - length, "%s%s", length ? "." : "", child->string);
        else
            snprintf(path + length, PATH_BYTES - length, "[%d]", index++);
        if (locate(child, wanted, path))
            return true;
    }
    return item == wanted;
}

bool document_complain(const struct document *document, const cJSON *item, const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    char path[PATH_BYTES] = "";
    locate(document->root, item, path);
    complain("%s: %s: %s", document->path, path[0] ? path : "the suite", message);
    return false;
}
