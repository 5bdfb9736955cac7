/* A profile's nodes summed by function, by line, and so on. */
#ifndef MODEL_CALLTREE_STACK_GROUPS_H
#define MODEL_CALLTREE_STACK_GROUPS_H

#include "daemon/model/calltree/stacks.h"

struct stack_group {
    uint32_t number; /* from 0 in order of first nodes; it stays when the list is sorted */
    uint32_t node;   /* the first */
    uint32_t owner;  /* a group, as its kind says; or INTERN_NONE */
    const char *function;
    uint64_t self, calls;
    uint64_t total; /* a stack that passes through the group several times counts once */
};

struct stack_groups {
    struct stack_group *list;
    size_t count;
    uint32_t *of_node; /* each node's group number, or INTERN_NONE */
    /* Functions go by their linkage names in bodies, offsets and their targets, which are for
     * compilers. Elsewhere they go by their labels, so a constructor's variants are one. */
    bool by_linkage;
};

enum stack_grouping {
    GROUP_FUNCTIONS,
    GROUP_LINES,
    GROUP_PATHS,   /* by function and its callers' functions. Owned by the caller's path */
    GROUP_BODIES,  /* by function and the sites that inlined it. Owned by the body around it */
    GROUP_OFFSETS, /* by body, offset and discriminator. Owned by its body, of `within` */
    GROUP_TARGETS, /* callees, by function and the caller's group of `within`, which owns them */
};

/* The groups point into the stacks. `within` is NULL unless the kind asks for it. */
void stack_groups_build(struct stack_groups *groups, const struct stacks *stacks,
                        enum stack_grouping kind, const struct stack_groups *within);
void stack_groups_free(struct stack_groups *groups);

/* For a list that was cut short: numbers its groups by their places in it, and leaves the other
 * groups' nodes without one. Only for kinds that are not owned by their own kind. */
void stack_groups_narrow(struct stack_groups *groups, const struct stacks *stacks);

#endif
