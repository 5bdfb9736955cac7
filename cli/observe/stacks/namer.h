/* Names the collector's stacks and queues them as frames. That is the work of a thread, which
 * starts when it is first needed, so that a large binary does not hold up the caller. */
#ifndef CLI_OBSERVE_STACKS_NAMER_H
#define CLI_OBSERVE_STACKS_NAMER_H

#include "cli/observe/stacks/collector.h"
#include "cli/observe/stacks/resolver.h"
#include "cli/observe/uplink.h"

/* It starts as zeros. */
struct namer {
    struct collector *collector;
    struct uplink *uplink;
    struct resolver resolver;
    struct named_stack named;
    _Atomic uint64_t cut_weight; /* of samples that lack outer callers; it orders nothing */
    bool is_started;
    bool is_busy;       /* with a batch, until that has been queued */
    bool has_sightings; /* in that batch */

    pthread_mutex_t lock; /* of what follows */
    pthread_cond_t changed;
    struct stacks inbox, outbox;
    bool is_naming;
};

void namer_open(struct namer *namer, struct collector *collector, struct uplink *uplink);

/* Takes what the collector has, unless it is still busy. The daemon should know the stacks'
 * processes by now. The caller holds the collector's lock. */
void namer_take(struct namer *namer);

/* Queues what is ready, as far as the uplink has room. It never waits. True if it has just finished
 * a batch. */
bool namer_send(struct namer *namer);

/* Waits until all of the collector's stacks are queued. False if naming takes too long; libdw
 * cannot be interrupted, so the thread then runs until the exit. Nothing may add stacks meanwhile.
 */
bool namer_finish(struct namer *namer);

#endif
