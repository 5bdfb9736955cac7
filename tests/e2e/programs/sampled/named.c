/* Works in the function that -DWORK names. With an argument, it says "ready" and first waits for
 * its input's end. */
#include <stdio.h>

#include "spin.h"

APART void WORK(void)
{
    for (struct budget budget = {cpu_us(), 100000, 0, 1}; has_time(&budget);)
        SPIN(3);
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    WORK();
    return 0;
}
