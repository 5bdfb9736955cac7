/* The process's memoization profiles. The functions that make and use them are in millimon.h.
 * All but the last of these need the guard and an opened session. */
#ifndef CLIENT_MEMO_MEMO_H
#define CLIENT_MEMO_MEMO_H

#include <stdbool.h>

enum { MEMO_MAX_PROFILES = 256 };

/* Sends the reports that are due. It never waits. */
void memo_tick(void);

/* Sends a report for each profile that has news. */
void memo_flush(void);

/* The two steps of stopping: the final reports, and then the files, which may take long. */
void memo_finish(void);
void memo_write_files(void);

/* Not `usable`: a signal handler forked, and the call that it interrupted has yet to finish. */
void memo_after_fork(bool usable);

#endif
