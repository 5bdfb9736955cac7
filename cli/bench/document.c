#include "cli/bench/document.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/terminal/complain.h"
#include "cli/terminal/text.h"
#include "common/utf8.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define SPACES " \t\r\n"

enum { FILE_MOST_MIB = 4, PATH_BYTES = 256 };

struct place {
    int line, column;
};

static const char *start_of(const struct document *document)
{
    return document->text + (strncmp(document->text, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0);
}

/* Columns count characters, as editors do. */
static struct place place_of(const struct document *document, const char *end)
{
    struct place place = {1, 1};
    for (const char *at = start_of(document); at < end; at++) {
        if (*at == '\n' || (*at == '\r' && at[1] != '\n'))
            place = (struct place){place.line + 1, 1};
        else
            place.column += ((unsigned char)*at & 0xc0U) != 0x80;
    }
    return place;
}

/* Looks for what cJSON lets through or misreads. Returns NULL, or what is wrong at *at. */
static const char *find_flaw(const char **at, const char *end)
{
    bool quoted = false;
    for (size_t size = 0; *at < end; *at += size) {
        uint32_t code = 0;
        size = utf8_decode(*at, SIZE_MAX, &code);
        if (size == 0 || code == 0)
            return "this is not UTF-8 text; save the file as UTF-8";
        if (quoted && (code == '\n' || code == '\r'))
            return "the line ends inside a string; a quote is missing, or write \\n";
        if (quoted && code == '\\') {
            if (strncmp(*at, "\\u0000", 6) == 0)
                return "a string cannot hold \\u0000";
            if (!strchr("\"\\/bfnrtu", (*at)[1]))
                return "a backslash in a string must be doubled";
            size += (*at)[1] != '\0';
        }
        quoted ^= code == '"';
    }
    return quoted ? "the file ends inside a string" : NULL;
}

static char last_before(const char *start, const char *at)
{
    while (at > start && strchr(SPACES, at[-1]))
        at--;
    return (char)(at > start ? at[-1] : '\0');
}

/* cJSON stops one byte past the start of a key that has no quote. */
static const char *correct_stop(const char *start, const char *at)
{
    if (at == start || strchr(SPACES "{[,0123456789", at[-1]))
        return at;
    char before = last_before(start, at - 1);
    return before == ',' || before == '{' ? at - 1 : at;
}

static const char *explain(const char *start, const char *at)
{
    char before = last_before(start, at);
    uint32_t code = 0;
    utf8_decode(at, SIZE_MAX, &code);
    if (!*at)
        return before ? "the file ends too early; a } or ] is missing" : "the file is empty";
    if (before == ',' && (*at == '}' || *at == ']'))
        return "JSON allows no comma after the last item";
    if (*at == '/' || *at == '#')
        return "JSON has no comments; use a \"description\"";
    if (*at == '\'' || (code >= 0x2018 && code <= 0x201f))
        return "JSON takes only straight double quotes";
    if (code >= 0x80)
        return "this character, which may be invisible, cannot stand outside a string";
    if (before && strchr("{[,:", before))
        return isalpha((int)code) ? "text needs double quotes" : "a key or a value is missing";
    return before ? "a comma, a colon or a bracket is missing or misplaced"
                  : "this is not JSON; a suite starts with {";
}

static int parse(struct document *document, size_t size)
{
    const char *start = start_of(document);
    const char *at = start;
    const char *flaw = find_flaw(&at, document->text + size);
    const char *stop = NULL;
    document->root = cJSON_ParseWithOpts(start, &stop, true);
    if (!document->root && (stop = correct_stop(start, stop), !flaw || stop < at)) {
        flaw = explain(start, stop);
        at = stop;
    }
    if (!flaw)
        return 0;
    struct place place = place_of(document, at);
    complain("%s:%d:%d: %s", document->path, place.line, place.column, flaw);
    return -EINVAL;
}

int document_read(struct document *document, const char *path)
{
    const size_t most = (size_t)FILE_MOST_MIB << 20U;
    *document = (struct document){.path = path, .text = calloc(most + 2, 1)};
    FILE *file = document->text ? fopen(path, "re") : NULL;
    size_t size = file ? fread(document->text, 1, most + 1, file) : 0;
    int error = !file || ferror(file) ? errno : 0;
    if (file)
        fclose(file);
    if (!file || error) {
        complain("cannot read %s: %s", path, strerror(error));
        return -EIO;
    }
    if (size <= most)
        return parse(document, size);
    complain("%s: a suite file has at most %d MiB", path, FILE_MOST_MIB);
    return -EINVAL;
}

void document_free(struct document *document)
{
    cJSON_Delete(document->root);
    free(document->text);
    *document = (struct document){0};
}

/* In valid JSON: from a key, a value or an opening bracket to the next of these. */
static const char *next_token(const char *at)
{
    if (*at == '"') {
        for (at++; *at != '"'; at++)
            at += *at == '\\';
        at++;
    } else if (*at == '{' || *at == '[') {
        at++;
    } else {
        at += strcspn(at, ",]}");
    }
    while (*at && ((unsigned char)*at <= ' ' || strchr(",:]}", *at)))
        at++;
    return at;
}

/* Walks the tree and the text together, and leaves `at` on the wanted item, or on its key. cJSON
 * bounds the depth. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool locate(const cJSON *item, const cJSON *wanted, const char **at, char path[PATH_BYTES])
{
    if (item == wanted)
        return true;
    *at = next_token(item->string ? next_token(*at) : *at);
    size_t length = strlen(path);
    int index = 0;
    for (const cJSON *child = item->child; child; child = child->next) {
        if (child->string)
            snprintf(path + length, PATH_BYTES - length, "%s%s", length ? "." : "", child->string);
        else
            snprintf(path + length, PATH_BYTES - length, "[%d]", index++);
        if (locate(child, wanted, at, path))
            return true;
    }
    return false;
}

bool document_complain(const struct document *document, const cJSON *item, const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    char path[PATH_BYTES] = "";
    const char *at = start_of(document);
    while ((unsigned char)*at <= ' ' || strncmp(at, BYTE_ORDER_MARK, 3) == 0)
        at += (unsigned char)*at <= ' ' ? 1 : 3;
    locate(document->root, item, &at, path);
    complain("%s:%d: %s: %s", document->path, place_of(document, at).line,
             path[0] ? path : "the suite", message);
    return false;
}
