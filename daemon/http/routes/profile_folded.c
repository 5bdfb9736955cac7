/* /profile?format=folded */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "common/decimal.h"
#include "daemon/http/routes/profile.h"
#include "daemon/model/calltree/calltree_groups.h"

/* Readers allow spaces in names, but take a number after one for a column of counts. */
static void append_name(struct bytes *out, const char *name)
{
    size_t start = out->size;
    append_text(out, name);
    for (size_t i = 0; name[i]; i++) {
        bool starts_count = name[i] == ' ' && isdigit((unsigned char)name[i + 1]);
        if (name[i] == ';' || iscntrl((unsigned char)name[i]) || starts_count)
            out->data[start + i] = '_';
    }
}

static void append_weight(struct bytes *out, uint64_t weight)
{
    append_text(out, " ");
    append_unsigned(out, weight);
    append_text(out, "\n");
}

/* `names` has each function's name as it is written, by its number, from its first use on. */
static void append_path(struct bytes *out, const struct calltree_view *view,
                        const struct calltree_groups *paths, uint32_t innermost,
                        struct bytes *names)
{
    const struct calltree_group *levels[FRAME_MAX_CALLS];
    size_t depth = 0;
    for (uint32_t path = innermost; path != INTERN_NONE; path = paths->list[path].owner)
        levels[depth++] = &paths->list[path];
    while (depth-- > 0) {
        struct bytes *name = &names[view->tree->nodes[levels[depth]->node].place.function];
        if (name->size == 0)
            append_name(name, levels[depth]->function);
        bytes_append(out, name->data, name->size);
        bytes_append(out, ";", depth > 0);
    }
    append_weight(out, paths->list[innermost].self);
}

int write_folded(const struct calltree_view *view, size_t max_bytes, struct bytes *out)
{
    struct calltree_groups paths;
    struct bytes *names = alloc_zeroed(view->tree->names.count, sizeof *names);
    calltree_groups_build(&paths, view, GROUP_PATHS, NULL);
    for (uint32_t i = 0; i < paths.count && out->size <= max_bytes; i++)
        if (paths.list[i].self > 0)
            append_path(out, view, &paths, i, names);
    calltree_groups_free(&paths);
    for (uint32_t i = 0; i < view->tree->names.count; i++)
        bytes_free(&names[i]);
    free(names);
    if (view->unplaced > 0) {
        append_text(out, "(truncated)");
        append_weight(out, view->unplaced);
    }
    return out->size > max_bytes ? -EMSGSIZE : 0;
}
