/* Ctrl-C and its kin, held back until there is nothing left to clean up. */
#ifndef CLI_BENCH_INTERRUPT_H
#define CLI_BENCH_INTERRUPT_H

#include <stdbool.h>

/* Signals that were ignored, as under nohup, stay so. Returns 0 or a negative errno. */
int interrupt_hold(void);

/* A descriptor to poll, never to read, and the same question without waiting. */
int interrupt_fd(void);
bool interrupt_pending(void);

/* A signal that has come meanwhile now ends the process. */
void interrupt_release(void);

#endif
