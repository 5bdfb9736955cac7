/* Reading /proc. Calls return a negative errno on failure. */
#ifndef CLI_OBSERVE_TREE_PROCFS_H
#define CLI_OBSERVE_TREE_PROCFS_H

#include <stddef.h>
#include <sys/types.h>

/* Reads a small file from its start, and terminates the text. Returns its length. */
ssize_t procfs_reread(int fd, char *text, size_t size);
ssize_t procfs_read(int folder, const char *path, char *text, size_t size);

/* A list that grows; zero it first, and free `items`. */
struct pids {
    pid_t *items;
    size_t count, capacity;
};

/* These append. `fd` is an open task/TID/children, and `folder` a process's. */
int procfs_children(int fd, struct pids *pids);
int procfs_children_of(int folder, pid_t tid, struct pids *pids);
int procfs_threads(int folder, struct pids *pids);

/* For a kernel without those files: looks at every process of the machine. */
int procfs_search_children(pid_t parent, struct pids *pids);

#endif
