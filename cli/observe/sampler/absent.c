/* Stands in for the sampler in a build without libdw. */
#include "cli/observe/sampler/sampler.h"
#include "cli/terminal/complain.h"

struct sampler *sampler_prepare(const struct options *options)
{
    if (options->sample_hz)
        complain("going on without samples: this millimon was built without libdw");
    return NULL;
}

void sampler_start(struct sampler *sampler, pid_t child)
{
    (void)sampler, (void)child;
}

void sampler_attach(struct sampler *sampler, struct tree *tree)
{
    (void)sampler, (void)tree;
}

void sampler_send(struct sampler *sampler, struct diagnostics_log *diagnostics)
{
    (void)sampler, (void)diagnostics;
}

void sampler_finish(struct sampler *sampler, const struct tree *tree,
                    struct diagnostics_log *diagnostics)
{
    (void)sampler, (void)tree, (void)diagnostics;
}
