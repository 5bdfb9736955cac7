/* `--sample`: stacks of a process and its descendants, as frames for the daemon.
 *
 * One thread collects raw stacks and another gives them names, so that neither a burst of samples
 * nor a large binary holds up the caller. Every function accepts a NULL sampler. */
#ifndef CLI_OBSERVE_SAMPLER_SAMPLER_H
#define CLI_OBSERVE_SAMPLER_SAMPLER_H

#include "cli/observe/options.h"
#include "cli/observe/tree/tree.h"
#include "cli/observe/uplink.h"

struct sampler;

/* Chooses the method, and sets the environment that it needs: call it before the fork. NULL if no
 * samples are wanted or, after a complaint, if none can be taken. A program has one sampler. */
struct sampler *sampler_prepare(const struct options *options);

/* Call it with signals blocked, after a scan, before any other thread starts and, if the root is a
 * child, before its exec. */
void sampler_start(struct sampler *sampler, struct tree *tree, struct uplink *uplink);

/* Queues what is ready, as far as the uplink has room. It never waits. */
void sampler_send(struct sampler *sampler);

/* Waits for the remaining stacks, and queues them. Call it after the last scan. */
void sampler_finish(struct sampler *sampler);

#endif
