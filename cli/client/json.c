#include "cli/client/json.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/terminal/text.h"
#include "common/alloc.h"
#include "common/utf8.h"

/* cJSON prints 15 significant digits if that comes close enough. */
enum { SAFE_DIGITS = 15 };

/* Moves past the next number outside strings in valid JSON, and returns its start. */
static const char *next_number(const char **cursor)
{
    const char *at = *cursor;
    while (*(at += strcspn(at, "\"-0123456789")) == '"') {
        for (at++; *at && *at != '"'; at++)
            at += *at == '\\' && at[1];
        at += *at != '\0';
    }
    *cursor = at + strspn(at, "+-.0123456789eE");
    return at;
}

/* The tree has its numbers in the text's order. cJSON bounds the depth. */
static void keep_digits(cJSON *item, const char **cursor) /* NOLINT(misc-no-recursion) */
{
    for (; item; item = item->next) {
        keep_digits(item->child, cursor);
        if (!cJSON_IsNumber(item))
            continue;
        const char *start = next_number(cursor);
        size_t length = (size_t)(*cursor - start);
        if (length > SAFE_DIGITS && strspn(start, "-0123456789") == length) {
            item->type = cJSON_Raw;
            item->valuestring = alloc_checked(strndup(start, length));
        }
    }
}

cJSON *json_parse(const char *text, size_t size)
{
    cJSON *root = strlen(text) == size ? cJSON_ParseWithOpts(text, NULL, true) : NULL;
    keep_digits(root, &text);
    return root;
}

static const cJSON *member(const cJSON *object, const char *key, size_t length)
{
    for (const cJSON *item = cJSON_IsObject(object) ? object->child : NULL; item; item = item->next)
        if (strncmp(item->string, key, length) == 0 && !item->string[length])
            return item;
    return NULL;
}

const cJSON *json_at(const cJSON *item, const char *path)
{
    while (item && *path) {
        size_t length = strcspn(path, ".");
        item = member(item, path, length);
        path += length + (path[length] == '.');
    }
    return cJSON_IsNull(item) ? NULL : item;
}

double json_value(const cJSON *item)
{
    return item && (cJSON_IsNumber(item) || cJSON_IsRaw(item)) ? item->valuedouble : NAN;
}

double json_number(const cJSON *item, const char *path)
{
    return json_value(json_at(item, path));
}

bool json_is(const cJSON *item, const char *path)
{
    return cJSON_IsTrue(json_at(item, path));
}

const char *json_string(const cJSON *item, const char *path)
{
    const char *text = cJSON_GetStringValue(json_at(item, path));
    return text ? text : "";
}

struct json_digits json_digits(const cJSON *item, const char *path)
{
    struct json_digits digits = {""};
    item = json_at(item, path);
    if (item && cJSON_IsRaw(item))
        snprintf(digits.text, sizeof digits.text, "%s", item->valuestring);
    else if (fabs(json_value(item)) < 1e20)
        snprintf(digits.text, sizeof digits.text, "%.0f", json_value(item));
    return digits;
}

int json_count(const cJSON *item, const char *path)
{
    return cJSON_GetArraySize(json_at(item, path));
}

void json_show(const cJSON *item)
{
    char *text = alloc_checked(cJSON_PrintUnformatted(item));
    for (const char *at = text; *at;) {
        uint32_t code = 0;
        size_t size = utf8_decode(at, SIZE_MAX, &code);
        if (size == 0 || text_is_control(code))
            printf("\\u%04x", size ? code : 0xfffd);
        else
            fwrite_unlocked(at, 1, size, stdout);
        at += size ? size : 1;
    }
    putchar('\n');
    free(text);
}
