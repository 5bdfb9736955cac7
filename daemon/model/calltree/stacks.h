/* A job's sample profile: the tree of the stacks that were seen, with a node for each place in a
 * function under each chain of callers. It starts zeroed, and only grows. */
#ifndef MODEL_CALLTREE_STACKS_H
#define MODEL_CALLTREE_STACKS_H

#include "common/intern.h"
#include "daemon/model/part.h"
#include "proto/frames/frame.h"

#define STACKS_ROOT INTERN_NONE

/* For functions and files, and as much again for labels. */
enum { STACKS_MAX_NAME_BYTES = 4 << 20 };

/* Hashed as it lies, so it must have no padding. */
struct stack_place {
    uint32_t parent;                                  /* an earlier node, or STACKS_ROOT */
    uint32_t function, file;                          /* numbers of names */
    uint32_t line, line_offset, discriminator, flags; /* as in struct frame_call */
};

struct stack_node {
    struct stack_place place;
    uint16_t depth;   /* 1 for a child of the root */
    bool changed;     /* its counts, since the last save */
    uint64_t samples; /* that ended here */
    uint64_t calls;   /* from the parent, as counted by the program */
};

struct stacks {
    struct intern names, places;
    struct stack_node *nodes; /* one for each of the places */
    uint32_t *labels;   /* for each name, the one that people read: its own, or its first label */
    uint32_t *labelled; /* the names with another, in the order that they got it */
    uint32_t labelled_count;
    size_t name_bytes, label_bytes; /* of all names, and of those that came as labels */
    uint64_t total;                 /* of all samples */
    uint64_t truncated;             /* of those that a limit cut short */
    uint64_t unplaced;              /* of those that it cut down to the root */
    bool saturated;

    bool changed; /* since the last save */
    uint32_t saved_names, saved_labelled, saved_nodes;
};

/* A checked struct frame_call and its names, which need not be clean text. */
struct stack_level {
    struct frame_call call;
    const char *function, *file, *label;
};

struct job;

/* Adds to the job's profile within the model's limits. `levels` are sample->depth long. */
void stacks_record(struct job *job, const struct frame_sample *sample,
                   const struct stack_level *levels);

extern const struct part stacks_part;

/* Appends a name that is new. */
uint32_t stacks_add_name(struct stacks *stacks, const void *name, size_t size);

/* Gives a name that has no label yet another name as one. */
void stacks_add_label(struct stacks *stacks, uint32_t name, uint32_t label);

/* Appends a node whose place is new, and whose parent exists. */
uint32_t stacks_add_node(struct stacks *stacks, const struct stack_place *place);

/* Stops at 2^64-1, and returns true if it had to. */
static inline bool count_add(uint64_t *count, uint64_t weight)
{
    bool saturated = __builtin_add_overflow(*count, weight, count);
    if (saturated)
        *count = UINT64_MAX;
    return saturated;
}

#endif
