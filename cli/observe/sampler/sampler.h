/* The stacks of a process and its descendants, as frames for the daemon: captures of its threads,
 * and what `--sample` and `--diagnose` add. With those, a thread collects raw stacks, so that a
 * burst of them does not hold up the caller. A program has one sampler. */
#ifndef CLI_OBSERVE_SAMPLER_SAMPLER_H
#define CLI_OBSERVE_SAMPLER_SAMPLER_H

#include "cli/observe/options.h"
#include "cli/observe/tree/tell.h"
#include "proto/shared/mailbox.h"

/* Chooses the method, and sets the environment that it needs: call it before the fork. Returns the
 * mailbox of what it preloads, or NULL. */
const struct mailbox *sampler_prepare(const struct options *options);

/* Call it with signals blocked, after a scan, before any other thread starts and, if the root is a
 * child, before its exec. */
void sampler_start(struct tree *tree, const struct teller *teller);

/* Before a scan: passes on the processes that have ended. */
void sampler_catch_up(void);

/* Once the daemon knows the processes that the scan has found: has the stacks so far named. */
void sampler_sampled(void);

/* Samples waits when that is due, and queues what is ready. It never waits. Returns when to call it
 * again, and sets `has_sent_capture` if it has. */
int64_t sampler_step(int64_t now_ns, bool *has_sent_capture);

/* Call it after a scan. Returns how many threads it has. */
size_t sampler_capture(enum capture_reason reason);

/* Before the last scan: takes the last letters. */
void sampler_stop(void);

/* After it: waits for the remaining stacks, and queues them. */
void sampler_finish(void);

#endif
