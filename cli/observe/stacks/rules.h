/* How to get from a place in a function to its caller, by the file's call-frame information. */
#ifndef CLI_OBSERVE_STACKS_RULES_H
#define CLI_OBSERVE_STACKS_RULES_H

#include "cli/observe/stacks/modules.h"

/* The registers that x86-64 code finds its frame by, then the caller's stack pointer. */
enum base { BASE_BX, BASE_FP, BASE_SP, BASE_FRAME, BASE_COUNT };

/* A base plus an offset, or the word at that address. */
struct term {
    int32_t offset;
    uint8_t base;
    bool loads;
};

struct rule {
    enum {
        RULE_GUESSED, /* nothing is known, so a frame pointer is assumed */
        RULE_FRAMED,  /* it has one */
        RULE_FRAMELESS,
        RULE_OUTERMOST,
    } kind;
    bool is_signal;      /* the caller was interrupted, so `ip` is no return address */
    bool may_have_frame; /* though frameless: so it has if the frame pointer is at its start */
    struct term frame, ip, fp, bx;
};

/* Returns a cache for rules_find. */
struct cached_rule *rules_open(void);
struct rule rules_find(struct cached_rule *cache, const struct modules *modules, uint64_t place);

#endif
