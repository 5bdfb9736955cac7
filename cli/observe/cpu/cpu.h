/* The tree's `cpu` bins: from switch records while those are cheap, else by polling. */
#ifndef CLI_OBSERVE_CPU_CPU_H
#define CLI_OBSERVE_CPU_CPU_H

#include "cli/observe/cpu/bins.h"
#include "cli/observe/cpu/rings.h"
#include "cli/observe/uplink.h"

struct cpu {
    struct tree *tree;
    struct uplink *uplink;
    bool polling;

    struct rings rings;
    int64_t switch_count; /* in the last reading */
    struct spans spans;
    struct budget switch_budget;
    int64_t unbinned_ns; /* the tree's CPU time that is in no bin, as of the last scan */

    struct spread spread;
    struct budget scan_budget;
    int loadavg_fd;
    int64_t newest_pid; /* of the machine, at the last scan */
};

/* Tries switch records on this process, for `doctor`. */
struct rings_refusal cpu_probe(void);

/* Call it after a scan. Falls back to polling rather than fail. */
void cpu_open(struct cpu *cpu, struct tree *tree, struct uplink *uplink);

/* Hands over the bins up to a moment ago. `scanned`: the tree has just been. */
void cpu_advance(struct cpu *cpu, int64_t now_ns, bool scanned);

/* Before a scan, which would otherwise take the latest ends to be now. */
void cpu_catch_up(struct cpu *cpu, int64_t now_ns);

/* After the last scan: hands over the rest, up to the bin that holds `end_ns`. */
void cpu_finish(struct cpu *cpu, int64_t end_ns);

/* How often to call cpu_advance. */
int64_t cpu_period_ns(const struct cpu *cpu);

#endif
