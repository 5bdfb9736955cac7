/* What the store is given by its owner. */
#ifndef STORE_OPTIONS_H
#define STORE_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

/* How the timeline stood when it was last stored; all zero in a new history. */
struct timeline {
    char boot_id[40];
    int64_t offset_ms;    /* the timeline minus CLOCK_MONOTONIC */
    int64_t suspended_ms; /* how much of that is time that the machine slept */
    int64_t latest_ms;    /* nothing stored is later */
};

struct store_options {
    const char *folder; /* exists, and is this daemon's alone */
    uint64_t retain_days;
    /* Filled by store_open, and from then on the owner's to keep current. */
    struct timeline *timeline;

    void *context;
    /* A commit has taken every urgent job and every ended one; later, it is on disk. */
    void (*commit_began)(void *context, bool is_full);
    void (*commit_ended)(void *context);
    /* No job is in memory, all is on disk, and the store has no timer. */
    void (*rested)(void *context);
};

#endif
