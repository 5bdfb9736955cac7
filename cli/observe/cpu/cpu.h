/* The tree's `cpu` bins: from switch records while those are cheap, else by polling. */
#ifndef CLI_OBSERVE_CPU_CPU_H
#define CLI_OBSERVE_CPU_CPU_H

#include "cli/observe/cpu/bins.h"
#include "cli/observe/cpu/switches.h"
#include "cli/observe/diagnostics.h"
#include "cli/observe/tree/tree.h"
#include "common/budget.h"

struct cpu {
    struct tree *tree;
    struct diagnostics_log *diagnostics;
    bool polling;

    struct switches switches;
    struct spans spans;
    struct budget switch_budget;
    int64_t unbinned_ns; /* the tree's CPU time that is in no bin, as of the last scan */

    struct spread spread;
    struct budget scan_budget;
    int loadavg_fd;
    int64_t newest_pid; /* of the machine, at the last scan */
};

/* Call it after a scan. Falls back to polling rather than fail. */
void cpu_open(struct cpu *cpu, struct tree *tree, struct diagnostics_log *diagnostics,
              struct bin_sink sink);
void cpu_close(struct cpu *cpu);

/* Hands over the bins up to a moment ago. `scanned`: the tree has just been. */
void cpu_advance(struct cpu *cpu, int64_t now_ns, bool scanned);

/* Before a scan, which would otherwise take the latest ends to be now. */
void cpu_catch_up(struct cpu *cpu, int64_t now_ns);

/* After the last scan: hands over the rest, up to the bin that holds `end_ns`. */
void cpu_finish(struct cpu *cpu, int64_t end_ns);

/* How often to call cpu_advance. */
int64_t cpu_period_ns(const struct cpu *cpu);

#endif
