/* The process's memoization profiles. All but the last of these need the guard. */
#ifndef CLIENT_MEMO_MEMO_H
#define CLIENT_MEMO_MEMO_H

#include "client-lib/src/memo/profile.h"

enum { MEMO_MAX_PROFILES = 256 };

/* Returns 0, or a negative errno as millimon_memo_create does. */
int memo_create(const millimon_memo_options *options, millimon_memo **out);
void memo_destroy(millimon_memo *memo);

/* Sends the reports that are due. It never waits. */
void memo_tick(void);

void memo_visit(void (*visit)(millimon_memo *));
void memo_write_files(void);

/* Not `usable`: a signal handler forked, and the call that it interrupted has yet to finish. */
void memo_after_fork(bool usable);

#endif
