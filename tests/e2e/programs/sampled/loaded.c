/* A library for dlopen. -DWORK names its function, so that two builds can be told apart. */
#include "spin.h"

#ifndef WORK
#define WORK work
#endif

APART static void WORK(void)
{
#ifdef ONLY_CALLS
    extern void in_fork(void);
    in_fork();
    state++;
#else
    SPIN(3); /* line: loaded */
#endif
}

void (*const entry)(void) = WORK;
