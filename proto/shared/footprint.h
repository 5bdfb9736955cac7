/* The memory that the library adds to a process. Whoever measures the process leaves it out. */
#ifndef PROTO_SHARED_FOOTPRINT_H
#define PROTO_SHARED_FOOTPRINT_H

#include "proto/shared/layout.h"

/* The name of the one thread that it adds. */
#define LIBRARY_HELPER_NAME "millimon-helper"

struct footprint {
    int64_t vmem_kb, rss_kb;
    int64_t shared_kb; /* the part of rss that the daemon may map too */
    int64_t peak_kb;   /* of rss */
};

static inline struct footprint footprint_load(const struct shared_footprint *shared)
{
    return (struct footprint){shared->vmem_kb, shared->rss_kb, shared->shared_kb, shared->peak_kb};
}

/* The kernel's counts lag, and pages may be in swap. */
static inline int64_t footprint_leave_out(int64_t measured_kb, int64_t library_kb)
{
    return max_i64(measured_kb - library_kb, 0);
}

/* A page that the daemon has read counts half. Given the process's Pss_Shmem this is exact, unless
 * the program shares memory too: then it can be too high by half of `shared_kb`. */
static inline int64_t footprint_pss_kb(const struct footprint *footprint, int64_t pss_shmem_kb)
{
    return footprint->rss_kb - max_i64(footprint->shared_kb - pss_shmem_kb, 0);
}

#endif
