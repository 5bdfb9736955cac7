/* Stands in for the sampler in a build without libdw. */
#include "cli/observe/sampler/sampler.h"
#include "cli/terminal/complain.h"

static struct uplink *uplink;

const struct mailbox *sampler_prepare(const struct options *options)
{
    if (options->sample_hz)
        complain("going on without samples: this millimon was built without libdw");
    return NULL;
}

void sampler_start(struct tree *tree, const struct teller *teller)
{
    (void)tree;
    uplink = teller->uplink;
}

void sampler_catch_up(void)
{
}

void sampler_sampled(void)
{
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the real one sets it */
int64_t sampler_step(int64_t now_ns, bool *has_sent_capture)
{
    (void)now_ns, (void)has_sent_capture;
    return INT64_MAX;
}

size_t sampler_capture(enum capture_reason reason)
{
    (void)reason;
    uplink_notify(uplink, "stacks", "there are none, since this millimon was built without libdw");
    return 0;
}

void sampler_stop(void)
{
}

void sampler_finish(void)
{
}
