/* One function's memoization profile: when its calls are counted, sent and written.
 * Call these inside the guard. Each takes the profile's latch, which comes before the journal's. */
#ifndef CLIENT_MEMO_PROFILE_H
#define CLIENT_MEMO_PROFILE_H

#include "client-lib/src/host/lock.h"
#include "client-lib/src/host/sampler.h"
#include "client-lib/src/memo/counts.h"
#include "client-lib/src/memo/files.h"

struct memo_frame {
    struct frame_memo fixed;
    uint8_t rest[MEMO_MAX_FRAME_BYTES - sizeof(struct frame_memo)];
};

struct millimon_memo {
    struct sampler sampler; /* used without the latch */
    struct latch latch;
    uint32_t index;
    bool finished;  /* the final report has been sent, and calls are ignored */
    bool unwritten; /* the files are out of date */
    bool unsent;    /* likewise the daemon */
    uint64_t sent_calls;
    int64_t due_ns;          /* of the next report that nobody asked for */
    unsigned period_reports; /* since the last of those */
    uint64_t calls_in_period;
    uint64_t input_mask;
    struct memo_table part; /* this period's calls; closed unless there are parts to write */
    struct memo_batch batch;
    struct memo_tally tally;
    struct memo_frame frame;
    struct memo_files files;
    struct memo_settings settings;
};

/* Returns 0 or a negative errno. The caller owns the result, and sets its index. */
int memo_profile_open(const millimon_memo_options *options, millimon_memo **out);
void memo_profile_close(millimon_memo *memo);

/* Takes a call that the sampler kept. */
void memo_profile_add(millimon_memo *memo, const void *const *values);

/* These send a report if there is news: now, as the last one, or if one is due and the profile is
 * not in use. The session must have been opened. */
void memo_profile_send(millimon_memo *memo);
void memo_profile_finish(millimon_memo *memo);
void memo_profile_tick(millimon_memo *memo);

/* Brings the files up to date. Returns 0, or the first failure to write since the last call. */
int memo_profile_write(millimon_memo *memo);

/* Forgets the parent's calls. Unless `usable`, it only silences the profile. */
void memo_profile_after_fork(millimon_memo *memo, bool usable);

#endif
