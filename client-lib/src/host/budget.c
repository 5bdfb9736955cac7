#include "client-lib/src/host/budget.h"

void budget_init(struct budget *budget, int64_t per_mille, int64_t burst_ns, int64_t now_ns)
{
    budget->wall_per_cost = (1000 + per_mille - 1) / per_mille;
    budget->burst_ns = burst_ns;
    STORE(budget->empty_ns, now_ns - burst_ns * budget->wall_per_cost);
}

bool budget_take(struct budget *budget, int64_t cost_ns, int64_t now_ns)
{
    int64_t empty_ns = LOAD(budget->empty_ns);
    int64_t needed_ns = cost_ns * budget->wall_per_cost;
    if (now_ns - empty_ns < needed_ns)
        return false;
    int64_t most_ns = cost_ns > budget->burst_ns ? cost_ns : budget->burst_ns;
    int64_t earliest_ns = now_ns - most_ns * budget->wall_per_cost;
    int64_t next_ns = (empty_ns > earliest_ns ? empty_ns : earliest_ns) + needed_ns;
    return atomic_compare_exchange_strong(&budget->empty_ns, &empty_ns, next_ns);
}

void budget_settle(struct budget *budget, int64_t extra_ns)
{
    atomic_fetch_add(&budget->empty_ns, extra_ns * budget->wall_per_cost);
}
