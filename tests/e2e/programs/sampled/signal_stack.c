/* Works with an alternate signal stack of BYTES, and fails if anything writes below that stack. */
#include <signal.h>
#include <stdlib.h>

#include "spin.h"

static struct {
    volatile char below[4096];
    char stack[65536];
} memory;

int main(int argc, char **argv)
{
    stack_t stack = {.ss_sp = memory.stack, .ss_size = argc == 2 ? strtoul(argv[1], NULL, 10) : 0};
    sigaltstack(&stack, NULL); /* some kernels refuse a small one, which is as good */
    struct budget budget = {cpu_us(), 100000, 0, 1};
    while (has_time(&budget))
        SPIN(3);
    for (size_t i = 0; i < sizeof memory.below; i++)
        if (memory.below[i])
            return 1;
    return 0;
}
