/* A file that takes another's place in one step, so that no reader or crash sees a part of it.
 * Calls return 0 or a negative errno. Paths are taken from `folder`, which may be AT_FDCWD. */
#ifndef CLI_FILES_ATOMIC_FILE_H
#define CLI_FILES_ATOMIC_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

struct draft {
    int folder;
    int fd;       /* -1 once closed */
    char *path;   /* hidden, beside the target */
    char *target; /* in the same allocation */
};

/* The draft gets the mode of `old`, or a new file's if that is NULL. After a success it needs
 * draft_free, and draft_keep or draft_remove before that. */
int draft_open(struct draft *draft, int folder, const char *target, const struct stat *old);

/* `durable` waits for the disk. */
int draft_close(struct draft *draft, bool durable);

/* Of a closed draft. On a failure it is removed. */
int draft_keep(const struct draft *draft);

/* Safe in a signal handler. */
void draft_remove(const struct draft *draft);

void draft_free(struct draft *draft);

/* All of those steps, for a text. */
int draft_replace(int folder, const char *target, const char *text, bool durable);

/* Writes every byte, to any descriptor. */
int draft_write(int fd, const char *data, size_t size);

#endif
