/* The library's one thread: it streams the journal, reconnects, and records usage each second. */
#ifndef CLIENT_API_HELPER_H
#define CLIENT_API_HELPER_H

#include <stdbool.h>

/* Returns 0 or a negative errno. The thread ends by itself when the session stops. */
int helper_start(void);

void helper_wake(void);
bool helper_running(void);
void helper_after_fork(void);

#endif
