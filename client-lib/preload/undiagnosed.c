/* Stands in for diagnose.c in the library that only samples. */
#include "client-lib/preload/parts.h"

void diagnose_hears(enum moment moment)
{
    (void)moment;
}
