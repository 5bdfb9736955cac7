/* Starts perf samples of a tree that is already running. */
#ifndef CLI_OBSERVE_SAMPLER_ATTACH_H
#define CLI_OBSERVE_SAMPLER_ATTACH_H

#include "cli/observe/sampler/perf.h"
#include "cli/observe/tree/tree.h"

/* Takes in every thread and the code that is mapped now. `missed` is the number of threads that may
 * go unsampled. Returns 0 or a negative errno; rings_close is needed either way. */
int attach_tree(struct rings *rings, struct collector *collector, struct tree *tree,
                int64_t period_ns, size_t *missed);

#endif
