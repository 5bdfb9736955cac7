/* Reads a thread's own stack. All of these are async-signal-safe, and may change errno. */
#ifndef CLIENT_LIB_PRELOAD_WALK_H
#define CLIENT_LIB_PRELOAD_WALK_H

#include <stdbool.h>
#include <ucontext.h>

#include "proto/shared/capture.h"

struct stack_bounds {
    uintptr_t low, high;
};

/* Where a stack is to be read from. */
struct walk_start {
    uintptr_t ip, sp, fp, bx;
    struct stack_bounds bounds;
    uintptr_t skipped; /* bytes from `sp` up that cannot be read, and are copied as zeros */
};

struct walk_start walk_from_signal(const ucontext_t *context, struct stack_bounds bounds);

/* Good until the calling function returns. */
static inline __attribute__((always_inline)) struct walk_start
walk_from_here(struct stack_bounds bounds)
{
    struct walk_start start = {.bounds = bounds, .fp = (uintptr_t)__builtin_frame_address(0)};
#ifdef __x86_64__
    __asm__ volatile("lea 0(%%rip), %0; mov %%rsp, %1" : "=r"(start.ip), "=r"(start.sp));
#else
    __asm__ volatile("adr %0, .; mov %1, sp" : "=r"(start.ip), "=r"(start.sp));
#endif
    return start;
}

/* Whether the signal was held up until a system call had ended. */
bool walk_is_after_system_call(const ucontext_t *context);

bool walk_can_read(uintptr_t address);

/* How much of the stack lies within the bounds and is readable. Only that may be copied. */
size_t walk_stack_bytes(const struct walk_start *start);
void walk_copy_stack(void *out, const struct walk_start *start, size_t offset, size_t size);

/* Fills in all but `stack_bytes`. It reads nothing outside the bounds, or that is not readable. */
void walk_capture(struct capture *capture, const struct walk_start *start);

#endif
