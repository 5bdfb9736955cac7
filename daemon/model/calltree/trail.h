/* A stack for people to read, and the place in it that they can change. */
#ifndef MODEL_CALLTREE_TRAIL_H
#define MODEL_CALLTREE_TRAIL_H

#include "daemon/model/calltree/calltree.h"

enum { TRAIL_MAX_FRAMES = 64 };

/* It borrows its names. */
struct trail {
    size_t count;
    struct trail_frame {
        const char *function, *file; /* the file may be empty */
        uint32_t line, flags;        /* as in struct frame_call */
    } frames[TRAIL_MAX_FRAMES];      /* innermost first */
};

/* How likely code is to be the user's own: 0 for a runtime's, 1 for a package's or one without
 * lines, else 2. */
static inline int trail_ownership(uint32_t flags)
{
    return flags & CALL_RUNTIME ? 0 : flags & (CALL_PACKAGED | CALL_NO_LINES) ? 1 : 2;
}

/* Good until the tree changes. */
void trail_of_node(struct trail *trail, const struct calltree *tree, uint32_t node);

/* Drops the frames inside the innermost that is most the user's own. */
void trail_trim(struct trail *trail);

/* "solve (heat.c:12)" of the innermost frame, short enough for a sentence. There must be one. */
struct trail_place {
    char text[200];
};
struct trail_place trail_place(const struct trail *trail);

#endif
