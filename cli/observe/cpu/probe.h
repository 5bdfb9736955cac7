/* Whether `run` can make exact bins here, for `doctor`. */
#ifndef CLI_OBSERVE_CPU_PROBE_H
#define CLI_OBSERVE_CPU_PROBE_H

#include <stdbool.h>

struct probe {
    bool available;   /* context-switch records are; otherwise run and watch poll */
    char reason[160]; /* why not; empty if available */
    char remedy[160]; /* what would enable them; empty if available */
};

/* Tries the records on this process. Heeds MILLIMON_CPU_METHOD, as run does. */
void probe_switches(struct probe *probe);

/* Fills `probe` for a negative errno from switches_open or switches_attach. */
void probe_explain(struct probe *probe, int error);

#endif
