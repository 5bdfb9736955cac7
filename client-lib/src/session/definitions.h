/* What must never be dropped: the names of regions and stats, and the first phases. */
#ifndef CLIENT_SESSION_DEFINITIONS_H
#define CLIENT_SESSION_DEFINITIONS_H

#include "client-lib/src/host/names.h"
#include "proto/shared/layout.h"

enum { DEFINITIONS_MAX_PHASES = 256 };

/* A region's flags, or -1 if it has not been defined. */
int definitions_region_flags(uint32_t region);

/* Returns a stat's index, defining it if it is new, or -ENOSPC. The session must be running. */
int definitions_stat(const struct name *name);

/* The rest need the session's lock. */

/* Writes out the names that the segment does not have yet. */
void definitions_publish(struct shared_header *header);

/* Adds a frame that is not numbered. */
void definitions_append(struct shared_header *header, const void *frame, size_t size);

/* The names stay, to be published again. */
void definitions_after_fork(void);

#endif
