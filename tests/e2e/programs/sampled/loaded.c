/* A library for dlopen. -DWORK names its function, so that two builds can be told apart. */
#include "spin.h"

#ifndef WORK
#define WORK work
#endif

APART static void WORK(void)
{
    SPIN(3); /* line: loaded */
}

void (*const entry)(void) = WORK;
