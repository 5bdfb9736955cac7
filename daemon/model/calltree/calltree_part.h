/* A call tree as a section of a save. */
#ifndef MODEL_CALLTREE_CALLTREE_PART_H
#define MODEL_CALLTREE_CALLTREE_PART_H

#include "daemon/model/calltree/calltree.h"
#include "daemon/model/part.h"

extern const struct part calltree_part;

/* The size of a whole section, and how much of that its weights take. */
size_t calltree_part_bytes(const struct calltree *tree, size_t *weight_bytes);

/* Appends names, labels and nodes, which format 1 wrote in the same way. */
void calltree_part_load_nodes(struct calltree *tree, struct reader *in);

#endif
