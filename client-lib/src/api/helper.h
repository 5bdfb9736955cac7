/* The library's one thread: it streams the journal, reconnects, and records usage each second. */
#ifndef CLIENT_API_HELPER_H
#define CLIENT_API_HELPER_H

/* Returns 0 or a negative errno. Call it under the session's lock, so that the thread inherits held
 * signals. It ends by itself when the session stops. */
int helper_start(void);

#endif
