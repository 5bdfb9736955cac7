/* The processes that preloaded libraries tell of, most of which no sample ever sees. Each is passed
 * on once it has ended. */
#ifndef CLI_OBSERVE_PRELOADED_CHILDREN_H
#define CLI_OBSERVE_PRELOADED_CHILDREN_H

#include "cli/observe/tree/tell.h"
#include "proto/shared/mailbox.h"

/* It starts as zeros. */
struct children {
    struct child_record *living; /* by pid */
    struct child_record **ended;
    size_t ended_count;
    bool is_full;      /* some were left out */
    bool has_unloaded; /* a program has run without the library */
};

void children_note_start(struct children *children, const struct letter *letter);
void children_note_end(struct children *children, const struct letter *letter);
void children_note_crash(struct children *children, const struct letter *letter);

/* Call it every second, for those that the C library or a static program has waited for. */
void children_sweep(struct children *children, int64_t now_ns, bool last);

/* After a sample: looks for programs that have worked without the library. */
void children_check_tree(struct children *children, const struct tree *tree, int64_t now_ns);

/* One that the tree follows is left to that, with its status. */
void children_tell(struct children *children, const struct teller *teller);

#endif
