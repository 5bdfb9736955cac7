/* Which module each process has mapped where. */
#ifndef CLI_OBSERVE_STACKS_SPACES_H
#define CLI_OBSERVE_STACKS_SPACES_H

#include "cli/observe/stacks/jit.h"

struct mapping {
    uint64_t start, end, file_offset;
    struct module *module;
};

/* A table of them has the longest unused first, which goes when there are too many. */
struct space {
    UT_hash_handle hh;
    uint32_t process;
    int threads;
    struct mapping *mappings; /* in order, and apart */
    size_t count;
    struct jit jit;
    int64_t read_ns; /* when its maps were last read */
};

/* NULL if the process is not known. Valid until the next call that changes anything. */
struct space *spaces_find(struct space **spaces, uint32_t process);

/* NULL if nothing is mapped there. `space` may be NULL. */
const struct mapping *spaces_mapping(const struct space *space, uint64_t address);

/* Replaces whatever lay at these addresses. */
void spaces_map(struct space **spaces, uint32_t process, struct mapping mapping);

/* Of the code at an address, which may be anything. False unless all of it is in one file. */
bool spaces_read_code(const struct space *space, uint64_t address, void *code, size_t size);

void spaces_fork(struct space **spaces, uint32_t parent, uint32_t child);
void spaces_forget(struct space **spaces, uint32_t process);

/* A process is forgotten with its last thread; never, if they were not counted from its start. */
enum { SPACES_UNCOUNTED = 1 << 30 };
void spaces_count_threads(struct space **spaces, uint32_t process, int change);

#endif
