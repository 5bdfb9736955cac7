/* The process's memoization profiles: when their calls are counted, sent and written. All but the
 * last of these need the guard. A profile's latch comes before the journal's. */
#ifndef CLIENT_MEMO_MEMO_H
#define CLIENT_MEMO_MEMO_H

#include "client-lib/src/host/lock.h"
#include "client-lib/src/host/sampler.h"
#include "client-lib/src/memo/files.h"

enum { MEMO_MAX_PROFILES = 256 };

struct millimon_memo {
    struct sampler sampler; /* used without the latch */
    struct latch latch;
    bool finished;           /* the final report has been sent, and calls are ignored */
    bool unwritten;          /* the files are out of date */
    bool unsent;             /* likewise the daemon */
    int64_t due_ns;          /* of the next report that nobody asked for */
    unsigned period_reports; /* since the last of those */
    uint64_t calls_in_period;
    uint64_t input_mask;
    struct memo_counts counts;
    struct memo_files files;
};

/* Returns 0, or a negative errno as millimon_memo_create does. */
int memo_create(const millimon_memo_options *options, millimon_memo **out);
void memo_destroy(millimon_memo *memo);

/* Takes a call that the sampler kept. */
void memo_add(millimon_memo *memo, const void *const *values);

/* Sends a report if there is news; with MEMO_FINAL, the last. The session must have been opened. */
void memo_send(millimon_memo *memo, uint32_t flags);
void memo_send_all(uint32_t flags);

/* Sends the reports that are due. It never waits. */
void memo_tick(void);

/* Brings the files up to date. Returns 0, or the first failure to write since the last call. */
int memo_write(millimon_memo *memo);
void memo_write_all(void);

/* Not `usable`: a signal handler forked, and the call that it interrupted has yet to finish. */
void memo_after_fork(bool usable);

#endif
