/* Folders that last for one comparison. Calls return 0, or a negative errno with its cause. */
#ifndef CLI_BENCH_SCRATCH_H
#define CLI_BENCH_SCRATCH_H

#include <limits.h>
#include <stdbool.h>

#include "cli/bench/failed_step.h"

/* Zero it first. The paths are absolute, and free of symbolic links. */
struct scratch {
    char base[PATH_MAX];
    char path[PATH_MAX]; /* empty unless it exists */
    bool made_base;
};

/* TMPDIR, or /tmp. */
const char *scratch_default_base(void);

/* Makes a private folder in `base`, and `base` too if only that is missing. */
int scratch_open(struct scratch *scratch, const char *base, struct failed_step *failure);

struct scratch_path {
    char text[PATH_MAX + 32];
};
struct scratch_path scratch_path(const struct scratch *scratch, const char *name);

/* Copies a file, or what a folder holds, into `folder`, a part of the scratch folder, so that
 * nothing done there can reach the originals. A link within the source leads to the copy, and one
 * that leads out is replaced by what it leads to. -EINTR after an interrupt. */
int scratch_copy(const char *source, const char *folder, const struct scratch *scratch,
                 struct failed_step *failure);

/* Removes what was made and all that is in it, following no link and entering no mount. Call it
 * after a failed open too. */
int scratch_close(struct scratch *scratch, struct failed_step *failure);

#endif
