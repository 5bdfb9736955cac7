/* What must never be dropped: the names of regions and stats, and the first phases. */
#ifndef CLIENT_SESSION_DEFINITIONS_H
#define CLIENT_SESSION_DEFINITIONS_H

#include "client-lib/src/host/names.h"

enum { DEFINITIONS_MAX_PHASES = 256 };

/* These give REGION_OVERFLOW for a name that is unknown, or finds no room. */
uint32_t definitions_find_region(const struct name *name);
uint32_t definitions_add_region(const struct name *name, unsigned flags);

/* A region's flags, or -1 if it has not been defined. */
int definitions_region_flags(uint32_t region);

/* Returns a stat's index, defining it if it is new, or -1. The session must be running. */
int definitions_stat(const struct name *name);

/* The rest need the session's lock. */

/* Writes out the names that the segment does not have yet. */
void definitions_publish(void);

/* Adds a frame that is not numbered. */
void definitions_append(const void *frame, size_t size);

#endif
