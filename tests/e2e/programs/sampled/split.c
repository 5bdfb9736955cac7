/* Spends MILLISECONDS 70/20/10 in three leaf functions, all called from one indirect call. */
#include <stdlib.h>

#include "spin.h"

APART void seventy(void)
{
    SPIN(7); /* line: seventy */
}

APART void twenty(void)
{
    /* Each of the three has its work at another offset. */
    SPIN(11); /* line: twenty */
}

APART void ten(void)
{
    /* So a profile that is off by a line,
     * or by a function, matches nothing. */
    SPIN(13); /* line: ten */
}

static void (*volatile target)(void);

APART void dispatch(int64_t microseconds)
{
    struct budget budget = {cpu_us(), microseconds, 0, 1};
    while (has_time(&budget))
        target(); /* line: dispatch */
}

int main(int argc, char **argv)
{
    int64_t percent_us = argc == 2 ? strtol(argv[1], NULL, 10) * 10 : 0;
    target = seventy;
    dispatch(70 * percent_us);
    target = twenty;
    dispatch(20 * percent_us);
    target = ten;
    dispatch(10 * percent_us);
    return 0;
}
