/* A view's nodes summed by function, by line, and so on. */
#ifndef MODEL_CALLTREE_CALLTREE_GROUPS_H
#define MODEL_CALLTREE_CALLTREE_GROUPS_H

#include "daemon/model/calltree/calltree_view.h"

struct calltree_group {
    uint32_t number; /* from 0 in order of first nodes; it stays when the list is sorted */
    uint32_t node;   /* the first */
    uint32_t owner;  /* a group, as its kind says; or INTERN_NONE */
    const char *function;
    uint64_t self, calls;
    uint64_t total; /* a stack that passes through the group several times counts once */
};

struct calltree_groups {
    struct calltree_group *list;
    size_t count;
    uint32_t *of_node; /* each node's group number, or INTERN_NONE */
    /* Functions go by their linkage names in bodies, offsets and their targets, which are for
     * compilers. Elsewhere they go by their labels, so a constructor's variants are one. */
    bool by_linkage;
};

enum calltree_grouping {
    GROUP_FUNCTIONS,
    GROUP_LINES,
    GROUP_PATHS,   /* by function and its callers' functions. Owned by the caller's path */
    GROUP_BODIES,  /* by function and the sites that inlined it. Owned by the body around it */
    GROUP_OFFSETS, /* by body, offset and discriminator. Owned by its body, of `within` */
    GROUP_TARGETS, /* callees, by function and the caller's group of `within`, which owns them */
};

/* The groups point into the tree. `within` is NULL unless the kind asks for it. */
void calltree_groups_build(struct calltree_groups *groups, const struct calltree_view *view,
                           enum calltree_grouping kind, const struct calltree_groups *within);
void calltree_groups_free(struct calltree_groups *groups);

/* For a list that was cut short: numbers its groups by their places in it, and leaves the other
 * groups' nodes without one. Only for kinds that are not owned by their own kind. */
void calltree_groups_narrow(struct calltree_groups *groups, const struct calltree_view *view);

#endif
