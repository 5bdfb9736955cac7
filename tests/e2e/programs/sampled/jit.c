/* Spins in a copy of one of its functions, which it lists as a JIT would. Prints the list's path.
 */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

enum { CODE_BYTES = 128 };

APART static void count_down(long left)
{
    for (; left > 0; left--)
        __asm__ volatile("" : "+r"(left));
}

int main(void)
{
    char path[64];
    char *code = mmap(NULL, CODE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, (const void *)count_down, CODE_BYTES);
    __builtin___clear_cache(code, code + CODE_BYTES);
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%lx %x made at run time\n", (unsigned long)code, CODE_BYTES);
    fclose(map);
    puts(path);
    for (struct budget budget = {cpu_us(), 200000, 0, 1}; has_time(&budget);)
        ((void (*)(long))code)(ROUNDS);
    return 0;
}
