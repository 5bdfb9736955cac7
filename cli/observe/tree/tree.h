/* A process and its descendants: finding them, and keeping their totals. */
#ifndef CLI_OBSERVE_TREE_TREE_H
#define CLI_OBSERVE_TREE_TREE_H

#include "cli/observe/tree/cpuset.h"
#include "cli/observe/tree/peaks.h"
#include "common/budget.h"

/* Even a process that has not run is read this often, since others can change its memory. */
#define TREE_REREAD_NS (30 * NS_PER_S)

/* Less work than this is not worth a reading of the clock; the next scan has it. */
#define TREE_UNSEEN_MOST_NS (2 * NS_PER_MS)

struct tree {
    struct member *processes; /* by pid, and parents before their children */
    struct member *root;      /* NULL once it is gone */
    struct tree_totals totals;
    struct peaks peaks;
    struct cpuset cpuset; /* the caller opens and updates it */
    size_t limit;
    unsigned generation; /* rises when a process comes or goes */
    unsigned glances;
    int root_status;     /* as from wait; -1: not known */
    int64_t root_end_ns; /* 0 while it runs */
    bool overflowed, discarded;
    bool hides;             /* a process is there, and cannot be read */
    bool misses_end;        /* one went with its last figures, to a parent outside the tree */
    bool misses_threads;    /* the totals that are read from each thread may be too low */
    int64_t threads_cpu_ns; /* the CPU time that those stand for */
    struct budget threads_budget;
    struct pids children; /* scratch space */

    /* Only as a subreaper. */
    bool adopts;
    int own_children_fd, own_io_fd;
    struct pids strangers; /* children that this program had before the root */
    /* The root's peak rss before its exec, while it was a copy of this program. */
    const int64_t *root_image_kb;
    int64_t hidden_peak_kb;  /* if that hid the root's own peak: the most that it can have been */
    int64_t library_peak_kb; /* the most that a library has said of itself, which marks include */

    /* Called when a child has ended, before it is waited for. It may scan. */
    void (*before_reap)(void *context);
    /* Called for a process just before it is dropped. */
    void (*on_end)(void *context, struct member *process);
    void *context;
};

/* Returns 0 or a negative errno. With `adopts`, the root is a child of this program, which is a
 * subreaper. */
int tree_open(struct tree *tree, pid_t root, bool adopts);

/* A child of this program that is no part of the job. Call it before the next scan; 0 is none. */
void tree_disown(struct tree *tree, pid_t child);

/* NULL if it is not in the tree. */
struct member *tree_find(const struct tree *tree, pid_t pid);

/* Reads the processes that have run since they were last read, finds new ones, drops those that are
 * gone, and updates the totals. */
void tree_scan(struct tree *tree, int64_t now_ns);

/* After a scan, adds the totals that only threads have: of all processes or, while that would cost
 * too much and the root runs, of none. */
bool tree_read_threads(struct tree *tree, int64_t now_ns);

/* Replaces the list with the present threads of the known processes. */
void tree_threads(const struct tree *tree, struct pids *tids);

/* Waits for each child of this program that has ended. */
void tree_reap(struct tree *tree, int64_t now_ns);

/* The tree's CPU time by the known processes' clocks alone, which is far cheaper than a scan. In a
 * large tree the quiet processes take turns, so what they use shows a few glances late. */
struct tree_glance {
    int64_t cpu_ns, threads;
    bool ran;   /* something did, since the last scan */
    bool stale; /* a process is gone */
};
struct tree_glance tree_glance(struct tree *tree, int64_t now_ns);

/* With switch records, this keeps the last work of a process that goes between scans. */
void tree_glance_at_busy(struct tree *tree, int64_t now_ns);

#endif
