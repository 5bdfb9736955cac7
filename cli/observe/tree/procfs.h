/* Reading /proc. */
#ifndef CLI_OBSERVE_TREE_PROCFS_H
#define CLI_OBSERVE_TREE_PROCFS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Reads a small file from its start, and terminates the text. Returns its length, or a negative
 * errno. */
ssize_t procfs_reread(int fd, char *text, size_t size);
ssize_t procfs_read(int folder, const char *path, char *text, size_t size);

/* Whether the process exists, though its files cannot be opened. */
bool procfs_hides(pid_t pid);

/* 0 if they cannot be read. */
uint64_t procfs_own_start_ticks(void);

/* For a process in a pid namespace below this program's: its pid there, and the namespace. */
bool procfs_inner_pid(int folder, uint32_t *pid, uint32_t *pid_namespace);

/* A list that grows; zero it first, and free `items`. */
struct pids {
    pid_t *items;
    size_t count;
};

void procfs_append(struct pids *pids, pid_t pid);

/* These append what they can read. `folder` is a process's, and `fd` an open task/TID/children. */
void procfs_threads(int folder, struct pids *pids);
void procfs_children(int fd, struct pids *pids);
void procfs_children_of_threads(int folder, struct pids *pids);

/* For a kernel without those files: looks at every process of the machine. */
void procfs_search_children(pid_t parent, struct pids *pids);

#endif
