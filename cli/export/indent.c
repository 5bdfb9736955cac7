#include "cli/export/indent.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"

enum { LEVEL_SPACES = 4 };

static void write_plain(FILE *out, const cJSON *item)
{
    char *text = cJSON_PrintUnformatted(item);
    fputs(text, out);
    free(text);
}

static int compare_keys(const void *left, const void *right)
{
    return strcmp((*(const cJSON *const *)left)->string, (*(const cJSON *const *)right)->string);
}

/* The format has no arrays. cJSON bounds the depth. */
static void write_value(FILE *out, const cJSON *item, int spaces) /* NOLINT(misc-no-recursion) */
{
    if (!cJSON_IsObject(item) || !item->child) {
        write_plain(out, item);
        return;
    }
    const cJSON **members = alloc_zeroed((size_t)cJSON_GetArraySize(item), sizeof(const cJSON *));
    size_t count = 0;
    for (const cJSON *member = item->child; member; member = member->next)
        members[count++] = member;
    qsort(members, count, sizeof(const cJSON *), compare_keys);
    for (size_t i = 0; i < count; i++) {
        fprintf(out, "%c\n%*s", i ? ',' : '{', spaces + LEVEL_SPACES, "");
        write_plain(out, &(cJSON){.type = cJSON_String, .valuestring = members[i]->string});
        fputs(": ", out);
        write_value(out, members[i], spaces + LEVEL_SPACES);
    }
    fprintf(out, "\n%*s}", spaces, "");
    free(members);
}

void indent_write(FILE *out, const cJSON *document)
{
    write_value(out, document, 0);
    fputc('\n', out);
}
