/* How to get from a place in a function to its caller, by the file's call-frame information. */
#ifndef CLI_OBSERVE_SAMPLER_RULES_H
#define CLI_OBSERVE_SAMPLER_RULES_H

#include "cli/observe/sampler/modules.h"

enum rule_kind {
    RULE_FRAMED,    /* by the frame pointer; also assumed where nothing is known */
    RULE_FRAMELESS, /* by the stack pointer */
    RULE_OUTERMOST,
};

struct rule {
    enum rule_kind kind;
    /* Of RULE_FRAMELESS. The caller's stack pointer is this one plus `frame_bytes`. */
    int32_t frame_bytes;
    int32_t saved_fp_offset; /* from the caller's stack pointer; 0: the register is untouched */
};

enum { RULES_CACHE_BITS = 14 };

struct rules {
    struct {
        uint64_t place;
        struct rule rule;
    } cache[1U << RULES_CACHE_BITS];
};

/* `rules` starts as zeros. */
struct rule rules_find(struct rules *rules, const struct modules *modules, uint64_t place);

#endif
