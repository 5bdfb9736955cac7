/* Measures the process's CPU time, and its memory less the library's, for events, phases and usage.
 * Call these inside a guard. */
#ifndef CLIENT_SESSION_SNAPSHOT_H
#define CLIENT_SESSION_SNAPSHOT_H

#include "client-lib/include/millimon.h"

/* Each has its own budget for pss and swap, so that none can starve another. */
enum snapshot_purpose { SNAPSHOT_EVENT, SNAPSHOT_PHASE, SNAPSHOT_USAGE, SNAPSHOT_PURPOSES };

void snapshot_init_budgets(int64_t now_ns);

/* Measures vmem and rss alone. Returns 0, or a negative errno and leaves them as they were. */
int snapshot_memory(int64_t *vmem_kb, int64_t *rss_kb);

/* Measures everything, whatever it costs. Returns 0 or a negative errno. */
int snapshot_take_whole(millimon_snapshot *snapshot);

/* These leave out pss and swap unless the budget allows, and their predicted cost is at most
 * `max_cost_ns`. The second is as millimon_phase; the third records threads and I/O too. */
void snapshot_take(millimon_snapshot *snapshot, enum snapshot_purpose purpose, int64_t max_cost_ns);
void snapshot_record_phase(const char *string, int64_t max_cost_ns);
void snapshot_record_usage(int64_t max_cost_ns);

#endif
