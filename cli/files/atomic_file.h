/* A file that takes another's place in one step, so that no reader or crash sees a part of it.
 * Calls return 0 or a negative errno. Paths are taken from `folder`, which may be AT_FDCWD. */
#ifndef CLI_FILES_ATOMIC_FILE_H
#define CLI_FILES_ATOMIC_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

struct atomic_file {
    int folder;
    int fd;       /* -1 once closed */
    char *path;   /* hidden, beside the target */
    char *target; /* in the same allocation */
};

/* It gets the mode of `old`, or a new file's if that is NULL. After a success it needs
 * atomic_file_free, and atomic_file_keep or atomic_file_remove before that. */
int atomic_file_open(struct atomic_file *file, int folder, const char *target,
                     const struct stat *old);

/* `durable` waits for the disk. */
int atomic_file_close(struct atomic_file *file, bool durable);

/* Of a closed file. On a failure it is removed. */
int atomic_file_keep(const struct atomic_file *file);

/* Safe in a signal handler. */
void atomic_file_remove(const struct atomic_file *file);

void atomic_file_free(struct atomic_file *file);

/* All of those steps, for a text. */
int atomic_file_replace(int folder, const char *target, const char *text, bool durable);

/* Writes every byte, to any descriptor. */
int atomic_file_write(int fd, const char *data, size_t size);

#endif
