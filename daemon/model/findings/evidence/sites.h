/* The lines of the user's own code that a profile points to. Whatever a library does counts for
 * the line that called it, by whichever path that was reached. */
#ifndef MODEL_FINDINGS_EVIDENCE_SITES_H
#define MODEL_FINDINGS_EVIDENCE_SITES_H

#include "daemon/model/calltree/calltree_view.h"
#include "daemon/model/calltree/trail.h"

struct site {
    double amount, all; /* its own, and that of all sites */
    uint32_t process;   /* the owner with most of it, as in struct calltree_weight */
    uint32_t node;      /* its heaviest path; it means nothing unless the amount is above 0 */
};

/* Of the stacks whose innermost frame has all of `flags`. */
struct site site_heaviest(const struct calltree *tree, struct calltree_selection selection,
                          uint32_t flags);

/* The bytes that a heap gains in a span of time, after its first fifth, which is start-up. */
struct heap_span {
    int64_t since_ms, until_ms;
    uint32_t process; /* 0: all, less what they abandon */
};

/* With `is_steady`, a site counts only if it gains in each of three stretches. */
struct site site_growing(const struct calltree *tree, struct heap_span span, bool is_steady);

#endif
