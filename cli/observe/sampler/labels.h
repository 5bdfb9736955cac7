/* The demangled names of functions, each worked out once. A table starts as zeros. */
#ifndef CLI_OBSERVE_SAMPLER_LABELS_H
#define CLI_OBSERVE_SAMPLER_LABELS_H

#include <stddef.h>

struct labels {
    struct known_label *entries;
    size_t bytes;
};

/* Returns text that fits a frame, or "" if there is none. The table goes by the address of
 * `function`, so both must last until labels_clear. */
const char *labels_find(struct labels *labels, const char *function);

void labels_clear(struct labels *labels);

#endif
