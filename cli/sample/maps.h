/* The lines of /proc/PID/maps. */
#ifndef CLI_SAMPLE_MAPS_H
#define CLI_SAMPLE_MAPS_H

#include "cli/sample/spaces.h"

/* Fills in all but the module, and returns the path within `line`. NULL unless it maps code. */
const char *maps_parse(char *line, struct mapping *mapping);

#endif
