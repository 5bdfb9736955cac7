#include "cli/export/indent.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { LEVEL_SPACES = 4 };

static bool write_plain(FILE *out, const cJSON *item)
{
    char *text = cJSON_PrintUnformatted(item);
    if (!text)
        return false;
    fputs(text, out);
    free(text);
    return true;
}

static int compare_keys(const void *left, const void *right)
{
    return strcmp((*(const cJSON *const *)left)->string, (*(const cJSON *const *)right)->string);
}

/* The format has no arrays. cJSON bounds the depth. */
static bool write_value(FILE *out, const cJSON *item, int spaces) /* NOLINT(misc-no-recursion) */
{
    if (!cJSON_IsObject(item) || !item->child)
        return write_plain(out, item);
    const cJSON **members = calloc((size_t)cJSON_GetArraySize(item), sizeof(const cJSON *));
    if (!members)
        return false;
    size_t count = 0;
    for (const cJSON *member = item->child; member; member = member->next)
        members[count++] = member;
    qsort(members, count, sizeof(const cJSON *), compare_keys);
    bool written = true;
    for (size_t i = 0; written && i < count; i++) {
        fprintf(out, "%c\n%*s", i ? ',' : '{', spaces + LEVEL_SPACES, "");
        written =
            write_plain(out, &(cJSON){.type = cJSON_String, .valuestring = members[i]->string});
        fputs(": ", out);
        written = written && write_value(out, members[i], spaces + LEVEL_SPACES);
    }
    fprintf(out, "\n%*s}", spaces, "");
    free(members);
    return written;
}

int indent_write(FILE *out, const cJSON *document)
{
    bool written = write_value(out, document, 0);
    fputc('\n', out);
    return written ? 0 : -ENOMEM;
}
