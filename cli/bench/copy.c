#include "cli/bench/copy.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/bench/interrupt.h"

enum { PIECE_BYTES = 16 << 20, DEPTH_MOST = 128 };

/* A folder that is being copied. */
struct level {
    const struct level *parent;
    const char *from, *to; /* `from` is free of links */
    const char *root;      /* the source, or the folder that a link out of it led to */
    int below_root, depth;
};

struct copy {
    const struct scratch *scratch;
    struct trouble *trouble;
};

static int refuse(const struct copy *copy, const char *from)
{
    return trouble_set(copy->trouble, -errno, "cannot copy %s: %s", from,
                       errno == EEXIST ? "an earlier source has that name too" : strerror(errno));
}

/* The rest of `path` if it is `folder` or lies in it, else NULL. */
static const char *within(const char *path, const char *folder)
{
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    if (strncmp(path, folder, length) != 0 || (path[length] && path[length] != '/'))
        return NULL;
    return path + length + (path[length] == '/');
}

/* In a Git worktree, .git is a file that leads to the original repository, as a link would. */
static bool leads_to_repository(const char *path, int fd)
{
    char start[sizeof "gitdir: /"] = "";
    return strcmp(basename(path), ".git") == 0 && pread(fd, start, sizeof start - 1, 0) > 0 &&
           strcmp(start, "gitdir: /") == 0;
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

static int copy_file(const struct copy *copy, const char *from, const char *to,
                     const struct stat *file)
{
    int in = open(from, O_RDONLY | O_CLOEXEC);
    if (in < 0)
        return refuse(copy, from);
    int error = leads_to_repository(from, in) || write_file(in, to, file) ? 0 : refuse(copy, from);
    close(in);
    return error;
}

/* A link that leads nowhere yet is kept only if a write through it would stay in the copy. */
static int copy_dangling(const struct copy *copy, const struct level *level, const char *from,
                         const char *to)
{
    char target[PATH_MAX] = "";
    if (readlink(from, target, sizeof target - 1) < 0)
        return refuse(copy, from);
    const char *rest = target;
    for (int up = 0; up < level->below_root && strncmp(rest, "../", 3) == 0; up++)
        rest += 3;
    if (target[0] == '/' || strstr(rest, ".."))
        return 0;
    return symlink(target, to) == 0 ? 0 : refuse(copy, from);
}

static int link_within(const struct copy *copy, const struct level *level, const char *from,
                       const char *to, const char *from_root)
{
    char target[3 * DEPTH_MOST + PATH_MAX + 1];
    char *end = target;
    for (int i = 0; i < level->below_root; i++)
        end = stpcpy(end, "../");
    snprintf(end, PATH_MAX, "%s", from_root[0] ? from_root : ".");
    return symlink(target, to) == 0 ? 0 : refuse(copy, from);
}

/* NOLINTBEGIN(misc-no-recursion): DEPTH_MOST bounds it */
static int copy_contents(const struct copy *copy, const struct level *level);

/* Pipes, sockets and devices are left out. */
static int copy_item(const struct copy *copy, const struct level *level, const struct stat *file)
{
    if (S_ISREG(file->st_mode))
        return copy_file(copy, level->from, level->to, file);
    if (!S_ISDIR(file->st_mode))
        return 0;
    if (level->depth > DEPTH_MOST)
        return trouble_set(copy->trouble, -ELOOP, "folders are nested more than %d deep at %s",
                           DEPTH_MOST, level->from);
    struct stat there;
    if (mkdir(level->to, 0777) != 0 &&
        (errno != EEXIST || lstat(level->to, &there) != 0 || !S_ISDIR(there.st_mode)))
        return refuse(copy, level->from);
    return copy_contents(copy, level);
}

static int copy_link(const struct copy *copy, const struct level *level, const char *from,
                     const char *to)
{
    char target[PATH_MAX];
    struct stat file;
    if (!realpath(from, target) || stat(target, &file) != 0)
        return copy_dangling(copy, level, from, to);
    const char *from_root = within(target, level->root);
    if (from_root)
        return link_within(copy, level, from, to, from_root);
    for (const struct level *outer = level; outer; outer = outer->parent)
        if (within(outer->from, target))
            return trouble_set(copy->trouble, -ELOOP,
                               "the link %s leads to %s, which holds the sources; name that "
                               "folder as the source, or the files one by one",
                               from, target);
    return copy_item(copy, &(struct level){level, target, to, target, 0, level->depth + 1}, &file);
}

static int copy_entry(const struct copy *copy, const struct level *level, const char *name)
{
    char from[PATH_MAX];
    char to[PATH_MAX];
    struct stat file;
    errno = ENAMETOOLONG;
    if (snprintf(from, sizeof from, "%s/%s", level->from, name) >= (int)sizeof from ||
        snprintf(to, sizeof to, "%s/%s", level->to, name) >= (int)sizeof to ||
        lstat(from, &file) != 0)
        return refuse(copy, from);
    if (S_ISLNK(file.st_mode))
        return copy_link(copy, level, from, to);
    struct level inner = {level, from, to, level->root, level->below_root + 1, level->depth + 1};
    return copy_item(copy, &inner, &file);
}

/* The base may lie among the sources, with this scratch folder and others in it. */
static bool is_left_out(const char *name)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ||
           (strncmp(name, SCRATCH_PREFIX, sizeof SCRATCH_PREFIX - 1) == 0 &&
            strlen(name) == sizeof SCRATCH_PREFIX "XXXXXX" - 1);
}

static int copy_contents(const struct copy *copy, const struct level *level)
{
    if (within(level->from, copy->scratch->path))
        return 0;
    DIR *folder = opendir(level->from);
    if (!folder)
        return refuse(copy, level->from);
    int error = 0;
    for (const struct dirent *entry; !error && (errno = 0, entry = readdir(folder));) {
        if (interrupt_pending())
            error = trouble_set(copy->trouble, -EINTR, "interrupted");
        else if (!is_left_out(entry->d_name))
            error = copy_entry(copy, level, entry->d_name);
    }
    if (!error && errno)
        error = refuse(copy, level->from);
    closedir(folder);
    return error;
}
/* NOLINTEND(misc-no-recursion) */

int copy_source(const char *source, const char *folder, const struct scratch *scratch,
                struct trouble *trouble)
{
    struct copy copy = {scratch, trouble};
    char from[PATH_MAX];
    char to[2 * PATH_MAX];
    struct stat file;
    if (!realpath(source, from) || stat(from, &file) != 0)
        return refuse(&copy, source);
    if (S_ISDIR(file.st_mode))
        return copy_contents(&copy, &(struct level){.from = from, .to = folder, .root = from});
    if (!S_ISREG(file.st_mode))
        return trouble_set(trouble, -EINVAL, "%s is neither a file nor a folder", source);
    snprintf(to, sizeof to, "%s/%s", folder, basename(source));
    return copy_file(&copy, from, to, &file);
}
