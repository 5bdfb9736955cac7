/* A token bucket that holds a costly measurement to a share of wall time. It takes no lock. */
#ifndef CLIENT_HOST_BUDGET_H
#define CLIENT_HOST_BUDGET_H

#include "client-lib/src/host/common.h"

struct budget {
    int64_t wall_per_cost;    /* the share is one part in this many */
    int64_t burst_ns;         /* the credit at the start, and the most that is saved up */
    _Atomic int64_t empty_ns; /* when the credit was nil, or will be */
};

void budget_init(struct budget *budget, int64_t per_mille, int64_t burst_ns, int64_t now_ns);

/* Spends `cost_ns` if the credit covers it. A cost above the burst waits until it is earned. */
bool budget_take(struct budget *budget, int64_t cost_ns, int64_t now_ns);

/* Corrects the last cost by the difference between what was spent and what was predicted. */
void budget_settle(struct budget *budget, int64_t extra_ns);

#endif
