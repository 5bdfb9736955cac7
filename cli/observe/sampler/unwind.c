#include "cli/observe/sampler/unwind.h"

#include <dwarf.h>
#include <gelf.h>

enum { WORD_BYTES = 8 };

/* DWARF's numbers for x86-64. */
enum { REGISTER_FP = 6, REGISTER_SP = 7, REGISTER_RETURN = 16 };

static int32_t saved_fp_offset(Dwarf_Frame *frame)
{
    Dwarf_Op room[3], *ops;
    size_t count;
    if (dwarf_frame_register(frame, REGISTER_FP, room, &ops, &count) == 0 && count == 2 &&
        ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst)
        return (int32_t)ops[1].number;
    return 0;
}

static struct rule read_rule(Dwarf_Frame *frame)
{
    Dwarf_Op room[3], *ops;
    size_t count;
    if (dwarf_frame_register(frame, REGISTER_RETURN, room, &ops, &count) == 0 && !count && ops)
        return (struct rule){.kind = RULE_OUTERMOST};
    if (dwarf_frame_cfa(frame, &ops, &count) != 0 || !count)
        return (struct rule){.kind = RULE_FRAMED};
    if (count == 1 && ops[0].atom == DW_OP_bregx && ops[0].number == REGISTER_SP)
        return (struct rule){RULE_FRAMELESS, (int32_t)ops[0].number2, saved_fp_offset(frame)};
    /* The linkage table's expression. Once a symbol is bound, only its first term matters. */
    if (count > 2 && ops[0].atom == DW_OP_breg0 + REGISTER_SP &&
        ops[1].atom == DW_OP_breg0 + REGISTER_RETURN)
        return (struct rule){RULE_FRAMELESS, (int32_t)ops[0].number, 0};
    return (struct rule){.kind = RULE_FRAMED};
}

static struct rule find_rule(struct unwind_cache *cache, const struct modules *modules,
                             uint64_t place)
{
    size_t slot = place * UINT64_C(0x9e3779b97f4a7c15) >> (64U - UNWIND_CACHE_BITS);
    if (cache->slots[slot].place == place)
        return cache->slots[slot].rule;
    const struct module *module = modules_at(modules, place);
    struct rule rule = {.kind = RULE_FRAMED};
    GElf_Ehdr header;
    Dwarf_Frame *frame;
    if (module->cfi && gelf_getehdr(module->elf, &header) && header.e_machine == EM_X86_64 &&
        dwarf_cfi_addrframe(module->cfi, modules_address(place), &frame) == 0) {
        rule = read_rule(frame);
        free(frame);
    }
    cache->slots[slot].place = place;
    cache->slots[slot].rule = rule;
    return rule;
}

struct walk {
    struct unwound *out;
    const struct capture *capture;
    const struct space *space;
    const struct modules *modules;
    struct unwind_cache *cache;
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
    walk->rule = find_rule(walk->cache, walk->modules, place);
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
            const struct modules *modules, struct unwind_cache *cache)
{
    struct walk walk = {out, capture, space, modules, cache, capture->sp, capture->fp, {0}};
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
