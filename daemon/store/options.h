/* What the store is given by its owner. */
#ifndef STORE_OPTIONS_H
#define STORE_OPTIONS_H

#include "daemon/timeline.h"

struct store_options {
    const char *folder; /* exists, and is this daemon's alone */
    uint64_t retain_days;
    bool has_token;
    /* Filled by store_open, and from then on the owner's to keep current. */
    struct timeline *timeline;

    void *context;
    /* Makes sure that the folder still is so, off the loop thread. Returns NULL, or why not. */
    const char *(*claim_folder)(void *context);
    /* A commit has taken every urgent job and every ended one; later, it is on disk. */
    void (*commit_began)(void *context, bool is_full);
    void (*commit_ended)(void *context);
    /* No job is in memory, all is on disk, and the store has no timer. */
    void (*rested)(void *context);
};

#endif
