/* The totals that /proc gives only for each living thread, summed over a process's life. What a
 * thread does after its last reading is missed, so a sum is never too high. */
#ifndef CLI_OBSERVE_TREE_THREADS_H
#define CLI_OBSERVE_TREE_THREADS_H

#include "cli/observe/tree/procfs.h"
#include "cli/observe/tree/totals.h"

struct thread_reading;

/* Adds to `sum` what the threads have gained since `known`, which starts as NULL. `folder` is the
 * process's, and `tids` are its threads. */
void threads_add_gains(struct thread_reading **known, int folder, const struct pids *tids,
                       struct totals *sum);
void threads_free(struct thread_reading **known);

#endif
