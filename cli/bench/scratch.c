#include "cli/bench/scratch.h"

#include <errno.h>
#include <fts.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *scratch_default_base(void)
{
    const char *base = getenv("TMPDIR");
    return base && base[0] ? base : P_tmpdir;
}

int scratch_open(struct scratch *scratch, const char *base, struct failed_step *failure)
{
    scratch->made_base = mkdir(base, 0777) == 0;
    if ((scratch->made_base || errno == EEXIST) && realpath(base, scratch->base)) {
        errno = ENAMETOOLONG;
        if (snprintf(scratch->path, sizeof scratch->path, "%s/" SCRATCH_PREFIX "XXXXXX",
                     scratch->base) < (int)sizeof scratch->path &&
            mkdtemp(scratch->path))
            return 0;
    }
    scratch->path[0] = '\0';
    return failed_step_set(failure, -errno, "cannot make a scratch folder in %s: %s", base,
                           strerror(errno));
}

struct scratch_path scratch_path(const struct scratch *scratch, const char *name)
{
    struct scratch_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", scratch->path, name);
    return path;
}

static int refuse(struct failed_step *failure, const char *path)
{
    return failed_step_set(failure, -errno, "cannot remove %s: %s", path, strerror(errno));
}

/* Goes on after a failure, and reports the first. */
static int remove_tree(char *path, struct failed_step *failure)
{
    FTS *walk = fts_open((char *[]){path, NULL}, FTS_PHYSICAL | FTS_XDEV, NULL);
    if (!walk)
        return refuse(failure, path);
    int error = 0;
    dev_t device = 0;
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_info != FTS_D) {
            if (remove(entry->fts_accpath) != 0 && errno != ENOENT && !error)
                error = refuse(failure, entry->fts_path);
            continue;
        }
        if (entry->fts_level == FTS_ROOTLEVEL)
            device = entry->fts_statp->st_dev;
        if (entry->fts_statp->st_dev == device)
            chmod(entry->fts_accpath, 0700); /* before it is read */
    }
    if (errno && !error)
        error = refuse(failure, path);
    fts_close(walk);
    return error;
}

int scratch_close(struct scratch *scratch, struct failed_step *failure)
{
    int error = scratch->path[0] ? remove_tree(scratch->path, failure) : 0;
    if (scratch->made_base)
        rmdir(scratch->base); /* unless another comparison has moved in */
    *scratch = (struct scratch){0};
    return error;
}
