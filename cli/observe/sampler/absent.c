/* Stands in for the sampler in a build without libdw. */
#include "cli/observe/sampler/sampler.h"
#include "cli/terminal/complain.h"

struct sampler *sampler_prepare(const struct options *options)
{
    if (options->sample_hz)
        complain("going on without samples: this millimon was built without libdw");
    return NULL;
}

void sampler_start(struct sampler *sampler, struct tree *tree, struct uplink *uplink)
{
    (void)sampler, (void)tree, (void)uplink;
}

void sampler_send(struct sampler *sampler)
{
    (void)sampler;
}

void sampler_finish(struct sampler *sampler)
{
    (void)sampler;
}
