/* The lines of /proc/PID/maps. */
#ifndef CLI_OBSERVE_SAMPLER_MAPS_H
#define CLI_OBSERVE_SAMPLER_MAPS_H

#include "cli/observe/sampler/spaces.h"

/* Fills in all but the module, and returns the path within `line`. NULL unless it maps code. */
const char *maps_parse(char *line, struct mapping *mapping);

#endif
