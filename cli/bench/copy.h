/* Copying sources so that nothing done in the copy can reach the originals. */
#ifndef CLI_BENCH_COPY_H
#define CLI_BENCH_COPY_H

#include "cli/bench/scratch.h"

/* Copies a file, or what a folder holds, into `folder`, a part of the scratch folder. A link
 * within the source leads to the copy, and one that leads out is replaced by what it leads to.
 * Returns 0, or a negative errno with its cause; -EINTR after an interrupt. */
int copy_source(const char *source, const char *folder, const struct scratch *scratch,
                struct failed_step *failure);

#endif
