/* The machine, as the HW object of prmon's summary describes it. */
#ifndef CLI_OBSERVE_TREE_HARDWARE_H
#define CLI_OBSERVE_TREE_HARDWARE_H

#include <cJSON.h>

/* Leaves out what /proc does not tell. The caller deletes the result, which may be NULL. */
cJSON *hardware_describe(void);

#endif
