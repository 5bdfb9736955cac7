/* A token bucket that holds some costly work to a share of wall time. It takes no lock. */
#ifndef COMMON_BUDGET_H
#define COMMON_BUDGET_H

#include <stdatomic.h>
#include <stdbool.h>

#include "common/numbers.h"

struct budget {
    int64_t wall_per_cost;    /* the share is one part in this many */
    int64_t burst_ns;         /* the credit at the start, and the most that is saved up */
    _Atomic int64_t empty_ns; /* when the credit was nil, or will be; it orders nothing else */
};

static inline void budget_init(struct budget *budget, int64_t per_mille, int64_t burst_ns,
                               int64_t now_ns)
{
    budget->wall_per_cost = (1000 + per_mille - 1) / per_mille;
    budget->burst_ns = burst_ns;
    budget->empty_ns = now_ns - burst_ns * budget->wall_per_cost;
}

/* Spends `cost_ns` if the credit covers it. A cost above the burst waits until it is earned. */
static inline bool budget_take(struct budget *budget, int64_t cost_ns, int64_t now_ns)
{
    int64_t empty_ns = budget->empty_ns, needed_ns = cost_ns * budget->wall_per_cost;
    int64_t earliest_ns = now_ns - max_i64(cost_ns, budget->burst_ns) * budget->wall_per_cost;
    return now_ns - empty_ns >= needed_ns &&
           atomic_compare_exchange_strong(&budget->empty_ns, &empty_ns,
                                          max_i64(empty_ns, earliest_ns) + needed_ns);
}

/* Corrects the last cost by the difference between what was spent and what was taken. */
static inline void budget_settle(struct budget *budget, int64_t extra_ns)
{
    budget->empty_ns += extra_ns * budget->wall_per_cost;
}

#endif
