/* `--sample`: stacks of a process and its descendants, as frames for the daemon.
 *
 * One thread collects raw stacks and another gives them names, so that neither a burst of samples
 * nor a large binary holds up the caller. Every function accepts a NULL sampler. */
#ifndef CLI_OBSERVE_SAMPLER_SAMPLER_H
#define CLI_OBSERVE_SAMPLER_SAMPLER_H

#include "cli/observe/diagnostics.h"
#include "cli/observe/options.h"
#include "cli/observe/tree/tree.h"

struct sampler;

/* Chooses the method, and sets the environment that it needs: call it before the fork. NULL if no
 * samples are wanted or, after a complaint, if none can be taken. */
struct sampler *sampler_prepare(const struct options *options);

/* Call it with signals blocked, before the child's exec and before any other thread starts. */
void sampler_start(struct sampler *sampler, pid_t child);

/* Instead of that, for a tree that is already running and has just been scanned. */
void sampler_attach(struct sampler *sampler, struct tree *tree);

/* Queues what is ready, as far as the uplink has room. It never waits. */
void sampler_send(struct sampler *sampler, struct diagnostics_log *diagnostics);

/* Waits for the remaining stacks, queues them and frees the sampler. Call it after the last scan.
 */
void sampler_finish(struct sampler *sampler, const struct tree *tree,
                    struct diagnostics_log *diagnostics);

#endif
