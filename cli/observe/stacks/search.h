/* Finds a function's frame without the register that points to it. Of a blocked thread the kernel
 * shows only the stack and instruction pointers, and the rest would take stopping it. */
#ifndef CLI_OBSERVE_STACKS_SEARCH_H
#define CLI_OBSERVE_STACKS_SEARCH_H

#include "cli/observe/stacks/spaces.h"

struct search {
    const struct space *space;
    struct module *module;
    uint64_t ip, file_address; /* of one instruction in the function */
    uint64_t sp;               /* the function's own */
    const char *stack;         /* a copy from there up */
    size_t stack_bytes;
};

/* The function's frame pointer, or 0. */
uint64_t search_frame(const struct search *search);

#endif
