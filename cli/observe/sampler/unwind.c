#include "cli/observe/sampler/unwind.h"

enum { WORD_BYTES = 8 };

struct walk {
    struct unwound *out;
    const struct capture *capture;
    const struct space *space;
    const struct modules *modules;
    struct rules *rules;
    uint64_t sp, fp;
    struct rule rule; /* of the last place */
};

/* False if the address is not in code, and so no return address. */
static bool push(struct walk *walk, uint64_t address)
{
    const struct mapping *mapping = spaces_mapping(walk->space, address);
    if (!mapping || walk->out->count == UNWIND_MAX_PLACES)
        return false;
    uint64_t place =
        modules_place(mapping->module, address - mapping->start + mapping->file_offset);
    walk->out->places[walk->out->count++] = place;
    walk->rule = rules_find(walk->rules, walk->modules, place);
    return true;
}

static struct module *last_module(const struct walk *walk)
{
    return modules_at(walk->modules, walk->out->places[walk->out->count - 1]);
}

static bool read_word(const struct capture *capture, uint64_t address, uint64_t *word)
{
    uint64_t offset = address - capture->sp;
    if (offset >= capture->stack_bytes || capture->stack_bytes - offset < WORD_BYTES)
        return false;
    memcpy(word, capture->stack + offset, WORD_BYTES);
    return true;
}

static bool step_in_copy(struct walk *walk)
{
    struct rule rule = walk->rule;
    uint64_t sp = walk->sp + (uint64_t)(int64_t)rule.frame_bytes, return_address;
    if (rule.kind == RULE_FRAMED) {
        sp = walk->fp + 2 * WORD_BYTES;
        rule.saved_fp_offset = -2 * WORD_BYTES;
    } else {
        walk->out->cut_by = last_module(walk);
    }
    if (sp <= walk->sp || !read_word(walk->capture, sp - WORD_BYTES, &return_address))
        return false;
    /* In an epilogue the rule still names a slot that was popped, and so is not in the copy. */
    if (rule.saved_fp_offset)
        read_word(walk->capture, sp + (uint64_t)(int64_t)rule.saved_fp_offset, &walk->fp);
    walk->sp = sp;
    return push(walk, return_address - 1);
}

static void follow_chain(struct walk *walk)
{
    walk->out->cut_by = NULL;
    for (size_t i = 0; i < walk->capture->caller_count; i++) {
        if (!push(walk, walk->capture->callers[i] - 1) || walk->rule.kind == RULE_OUTERMOST)
            return;
        if (walk->rule.kind == RULE_FRAMED)
            continue;
        walk->out->cut_by = last_module(walk);
        if (walk->rule.saved_fp_offset || i + 1 == walk->capture->caller_count ||
            walk->out->count == UNWIND_MAX_PLACES ||
            !spaces_mapping(walk->space, walk->capture->callers[i + 1] - 1))
            return;
        /* The chain goes on, but past this function's caller. A gap is better than a false call. */
        walk->out->places[walk->out->count++] = PLACE_UNKNOWN;
    }
}

void unwind(struct unwound *out, const struct capture *capture, const struct space *space,
            const struct modules *modules, struct rules *rules)
{
    struct walk walk = {out, capture, space, modules, rules, capture->sp, capture->fp, {0}};
    out->count = 0;
    out->cut_by = NULL;
    if (!push(&walk, capture->ip))
        out->places[out->count++] = PLACE_UNKNOWN;
    while (walk.rule.kind != RULE_OUTERMOST) {
        if (walk.rule.kind == RULE_FRAMED && walk.fp == capture->fp) {
            follow_chain(&walk);
            break;
        }
        if (!step_in_copy(&walk))
            break;
    }
    /* Whole stacks end in the C library too, which starts every thread. */
    if (walk.rule.kind == RULE_OUTERMOST || strncmp(last_module(&walk)->name, "libc.so", 7) == 0)
        out->cut_by = NULL;
}
