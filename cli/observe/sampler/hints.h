/* Advice on what would make a profile better. */
#ifndef CLI_OBSERVE_SAMPLER_HINTS_H
#define CLI_OBSERVE_SAMPLER_HINTS_H

#include "cli/observe/sampler/modules.h"

/* Names the worst module for each flaw that affects much of `weight`. Empty if there is none. */
void hints_write(const struct modules *modules, uint64_t weight, char *text, size_t size);

#endif
