/* A file that takes another's place in one step, so that no reader or crash sees a part of it.
 * Calls return 0 or a negative errno. Paths are taken from `folder`, which may be AT_FDCWD. */
#ifndef CLI_FILES_ATOMIC_FILE_H
#define CLI_FILES_ATOMIC_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

struct atomic_file {
    int folder, fd;
    char *path; /* hidden, beside the target */
    char *target;
};

/* It gets the mode of `old`, or a new file's if that is NULL. After a success it needs
 * atomic_file_close, and then atomic_file_finish. */
int atomic_file_open(struct atomic_file *file, int folder, const char *target,
                     const struct stat *old);

/* `durable` waits for the disk. */
int atomic_file_close(const struct atomic_file *file, bool durable);

/* Puts it in place if `keep`, and else, or if that fails, removes it. */
int atomic_file_finish(struct atomic_file *file, bool keep);

/* All of those steps, for a text. */
int atomic_file_replace(int folder, const char *target, const char *text, bool durable);

/* Writes every byte, to any descriptor. */
int atomic_file_write(int fd, const char *data, size_t size);

#endif
