#include "daemon/model/calltree/trail.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/demangle.h"
#include "common/utf8.h"

enum { FUNCTION_BYTES = 110, FILE_BYTES = 60 };

void trail_of_node(struct trail *trail, const struct calltree *tree, uint32_t node)
{
    for (trail->count = 0; node != CALLTREE_ROOT && trail->count < TRAIL_MAX_FRAMES;) {
        const struct calltree_place *place = &tree->nodes[node].place;
        trail->frames[trail->count++] =
            (struct trail_frame){intern_text(&tree->names, tree->labels[place->function]),
                                 intern_text(&tree->names, place->file), place->line, place->flags};
        node = place->parent;
    }
}

void trail_trim(struct trail *trail)
{
    size_t first = 0;
    for (size_t i = 1; i < trail->count; i++)
        if (trail_ownership(trail->frames[i].flags) > trail_ownership(trail->frames[first].flags))
            first = i;
    trail->count -= first;
    memmove(trail->frames, trail->frames + first, trail->count * sizeof *trail->frames);
}

struct trail_place trail_place(const struct trail *trail)
{
    const struct trail_frame *frame = &trail->frames[0];
    struct trail_place place;
    char *brief = demangle_shorten(frame->function);
    const char *function = brief ? brief : frame->function, *file = basename(frame->file);
    int used = sprintf(place.text, "%.*s",
                       (int)utf8_cut(function, strnlen(function, FUNCTION_BYTES)), function);
    if (file[0])
        sprintf(place.text + used, frame->line ? " (%.*s:%u)" : " (%.*s)",
                (int)utf8_cut(file, strnlen(file, FILE_BYTES)), file, frame->line);
    free(brief);
    return place;
}
