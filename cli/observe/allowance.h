/* Keeps some work within a share of wall time. No I/O. */
#ifndef CLI_OBSERVE_ALLOWANCE_H
#define CLI_OBSERVE_ALLOWANCE_H

#include "proto/sender/sample.h"

struct allowance {
    int64_t wall_per_cost;
    int64_t burst_ns; /* unused credit is kept up to this, or up to the cost in question */
    int64_t empty_ns; /* when the credit was, or will be, zero */
};

/* It starts with its burst. */
static inline struct allowance allowance_make(int64_t per_mille, int64_t burst_ns, int64_t now_ns)
{
    int64_t wall_per_cost = 1000 / per_mille;
    return (struct allowance){wall_per_cost, burst_ns, now_ns - burst_ns * wall_per_cost};
}

static inline bool allowance_covers(const struct allowance *allowance, int64_t cost_ns,
                                    int64_t now_ns)
{
    return now_ns - allowance->empty_ns >= cost_ns * allowance->wall_per_cost;
}

static inline void allowance_spend(struct allowance *allowance, int64_t cost_ns, int64_t now_ns)
{
    int64_t earliest_ns = now_ns - larger(cost_ns, allowance->burst_ns) * allowance->wall_per_cost;
    allowance->empty_ns =
        larger(allowance->empty_ns, earliest_ns) + cost_ns * allowance->wall_per_cost;
}

#endif
