/* The names that a process gives the code that it makes at run time, in /tmp/perf-PID.map. */
#ifndef CLI_OBSERVE_STACKS_JIT_H
#define CLI_OBSERVE_STACKS_JIT_H

#include "cli/observe/stacks/modules.h"

/* It starts as zeros. */
struct jit {
    void *functions; /* a tree of extents */
    size_t count;
    off_t read_bytes;
};

/* Takes what the file has gained. One that is another user's, or was last written before
 * `since_s`, is an earlier process's. */
void jit_read(struct jit *jit, pid_t pid, time_t since_s);

/* MODULE_UNKNOWN's if the address has no name. */
uint64_t jit_place(struct jit *jit, struct modules *modules, uint64_t address);

void jit_free(struct jit *jit);

#endif
