#include "cli/bench/scratch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/bench/interrupt.h"

enum { PIECE_BYTES = 16 << 20, DEPTH_MOST = 128 };

#define SCRATCH_PREFIX "millimon-bench-"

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

static int refuse_removal(struct failed_step *failure, const char *path)
{
    return failed_step_set(failure, -errno, "cannot remove %s: %s", path, strerror(errno));
}

/* Goes on after a failure, and reports the first. */
static int remove_tree(char *path, struct failed_step *failure)
{
    FTS *walk = fts_open((char *[]){path, NULL}, FTS_PHYSICAL | FTS_XDEV, NULL);
    if (!walk)
        return refuse_removal(failure, path);
    int error = 0;
    dev_t device = 0;
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_info != FTS_D) {
            if (remove(entry->fts_accpath) != 0 && errno != ENOENT && !error)
                error = refuse_removal(failure, entry->fts_path);
            continue;
        }
        if (entry->fts_level == FTS_ROOTLEVEL)
            device = entry->fts_statp->st_dev;
        if (entry->fts_statp->st_dev == device)
            chmod(entry->fts_accpath, 0700); /* before it is read */
    }
    if (errno && !error)
        error = refuse_removal(failure, path);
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

/* A file, a folder or a link that is being copied. */
struct level {
    struct failed_step *failure;
    const char *scratch;
    const struct level *parent;
    const char *from, *to; /* the folders in `from` are no links */
    const char *root;      /* the source, or the folder that a link out of it led to */
    int below_root, depth;
};

static int refuse(const struct level *level, const char *from)
{
    return failed_step_set(level->failure, -errno, "cannot copy %s: %s", from,
                           errno == EEXIST ? "an earlier source has that name too"
                                           : strerror(errno));
}

/* The rest of `path` if it is `folder` or lies in it, else NULL. */
static const char *within(const char *path, const char *folder)
{
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    if (strncmp(path, folder, length) != 0 || (path[length] && path[length] != '/'))
        return NULL;
    return path + length + (path[length] == '/');
}

/* Whether a path, followed from a folder so far below the root, surely stays under the root. */
static bool stays_inside(const char *path, int below_root)
{
    for (int up = 0; up < below_root && strncmp(path, "../", 3) == 0; up++)
        path += 3;
    return path[0] != '/' && !strstr(path, "..");
}

/* In a worktree or a submodule, .git is a file that leads to a repository, as a link would. */
static bool leads_to_original(const struct level *level, int fd)
{
    static const char key[] = "gitdir: ";
    char line[PATH_MAX] = "";
    return strcmp(basename(level->to), ".git") == 0 && pread(fd, line, sizeof line - 1, 0) > 0 &&
           strncmp(line, key, sizeof key - 1) == 0 &&
           !stays_inside(line + sizeof key - 1, level->below_root - 1);
}

/* The copy keeps its time, which make goes by, and is writable. Returns false with errno set. */
static bool write_file(int in, const char *to, const struct stat *file)
{
    int out = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, (file->st_mode & 0777U) | 0600U);
    if (out < 0)
        return false;
    ssize_t sent = 0;
    while ((sent = sendfile(out, in, NULL, PIECE_BYTES)) > 0 && !interrupt_pending())
        continue;
    bool good = sent >= 0 && futimens(out, (struct timespec[]){file->st_atim, file->st_mtim}) == 0;
    return close(out) == 0 && good;
}

static int copy_file(const struct level *level, const struct stat *file)
{
    int in = open(level->from, O_RDONLY | O_CLOEXEC);
    if (in < 0)
        return refuse(level, level->from);
    bool good = leads_to_original(level, in) || write_file(in, level->to, file);
    int error = good ? 0 : refuse(level, level->from);
    close(in);
    return error;
}

/* A link that leads nowhere yet is kept only if a write through it would stay in the copy. */
static int copy_dangling(const struct level *link)
{
    char target[PATH_MAX] = "";
    if (readlink(link->from, target, sizeof target - 1) < 0 ||
        (stays_inside(target, link->below_root - 1) && symlink(target, link->to) != 0))
        return refuse(link, link->from);
    return 0;
}

static int link_within(const struct level *link, const char *from_root)
{
    char target[3 * DEPTH_MOST + PATH_MAX + 1];
    char *end = target;
    for (int i = 1; i < link->below_root; i++)
        end = stpcpy(end, "../");
    snprintf(end, PATH_MAX, "%s", from_root[0] ? from_root : ".");
    return symlink(target, link->to) == 0 ? 0 : refuse(link, link->from);
}

/* NOLINTBEGIN(misc-no-recursion): DEPTH_MOST bounds it */
static int copy_contents(const struct level *level);

/* Pipes, sockets and devices are left out. */
static int copy_item(const struct level *level, const struct stat *file)
{
    if (S_ISREG(file->st_mode))
        return copy_file(level, file);
    if (!S_ISDIR(file->st_mode))
        return 0;
    if (level->depth > DEPTH_MOST)
        return failed_step_set(level->failure, -ELOOP, "folders are nested more than %d deep at %s",
                               DEPTH_MOST, level->from);
    struct stat there;
    if (mkdir(level->to, 0777) != 0 &&
        (errno != EEXIST || lstat(level->to, &there) != 0 || !S_ISDIR(there.st_mode)))
        return refuse(level, level->from);
    return copy_contents(level);
}

static int copy_link(struct level link)
{
    char target[PATH_MAX];
    struct stat file;
    if (!realpath(link.from, target) || stat(target, &file) != 0)
        return copy_dangling(&link);
    const char *from_root = within(target, link.root);
    if (from_root)
        return link_within(&link, from_root);
    for (const struct level *outer = link.parent; outer; outer = outer->parent)
        if (within(outer->from, target))
            return failed_step_set(link.failure, -ELOOP,
                                   "the link %s leads to %s, which holds the sources; name that "
                                   "folder as the source, or the files one by one",
                                   link.from, target);
    link.from = link.root = target;
    link.below_root = 0;
    return copy_item(&link, &file);
}

static int copy_entry(const struct level *level, const char *name)
{
    char from[PATH_MAX], to[PATH_MAX];
    struct stat file;
    errno = ENAMETOOLONG;
    if (snprintf(from, sizeof from, "%s/%s", level->from, name) >= (int)sizeof from ||
        snprintf(to, sizeof to, "%s/%s", level->to, name) >= (int)sizeof to ||
        lstat(from, &file) != 0)
        return refuse(level, from);
    struct level inner = {level->failure, level->scratch,        level,           from, to,
                          level->root,    level->below_root + 1, level->depth + 1};
    return S_ISLNK(file.st_mode) ? copy_link(inner) : copy_item(&inner, &file);
}

/* The base may lie among the sources, with this scratch folder and others in it. */
static bool is_left_out(const char *name)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ||
           (strncmp(name, SCRATCH_PREFIX, sizeof SCRATCH_PREFIX - 1) == 0 &&
            strlen(name) == sizeof SCRATCH_PREFIX "XXXXXX" - 1);
}

static int copy_contents(const struct level *level)
{
    if (within(level->from, level->scratch))
        return 0;
    DIR *folder = opendir(level->from);
    if (!folder)
        return refuse(level, level->from);
    int error = 0;
    for (const struct dirent *entry; !error && (errno = 0, entry = readdir(folder));) {
        if (interrupt_pending())
            error = failed_step_set(level->failure, -EINTR, "interrupted");
        else if (!is_left_out(entry->d_name))
            error = copy_entry(level, entry->d_name);
    }
    if (!error && errno)
        error = refuse(level, level->from);
    closedir(folder);
    return error;
}
/* NOLINTEND(misc-no-recursion) */

int scratch_copy(const char *source, const char *folder, const struct scratch *scratch,
                 struct failed_step *failure)
{
    char from[PATH_MAX], to[2 * PATH_MAX];
    struct stat file;
    struct level top = {failure, scratch->path, .from = from, .to = folder, .root = from};
    if (!realpath(source, from) || stat(from, &file) != 0)
        return refuse(&top, source);
    if (S_ISDIR(file.st_mode))
        return copy_contents(&top);
    if (!S_ISREG(file.st_mode))
        return failed_step_set(failure, -EINVAL, "%s is neither a file nor a folder", source);
    snprintf(to, sizeof to, "%s/%s", folder, basename(source));
    return copy_file(&(struct level){failure, .from = from, .to = to}, &file);
}
