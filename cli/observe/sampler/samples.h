/* Samples of CPU time: which method takes them, and what they lack. */
#ifndef CLI_OBSERVE_SAMPLER_SAMPLES_H
#define CLI_OBSERVE_SAMPLER_SAMPLES_H

#include "cli/observe/preloaded/letters.h"
#include "cli/observe/sampler/gaps.h"
#include "cli/observe/sampler/perf.h"

/* Set the first three, and zero the rest. */
struct samples {
    int hz;
    struct collector *collector;
    struct letters *letters; /* its mailbox may be NULL */
    const struct tree *tree;
    char fallback[160];    /* why the timer is used; empty if it is not */
    char refusal[330];     /* room for a failure */
    struct totals earlier; /* the tree's, before sampling began */
    struct perf perf;
    struct gaps gaps;
    struct due due; /* as of the last scan */
};

/* For a child to come, whose environment depends on the method. Sets `fallback`. */
void samples_choose(struct samples *samples);

/* Returns why there will be none, or NULL. */
const char *samples_start(struct samples *samples, struct tree *tree);

/* The caller of these two holds the collector's lock. The first follows a scan. */
void samples_note_due(struct samples *samples);
void samples_read(struct samples *samples);

/* `cut` is the weight of stacks that lack outer callers. */
void samples_explain(struct samples *samples, uint64_t cut, struct uplink *uplink);

#endif
