#include "cli/observe/sampler/rules.h"

#include <dwarf.h>
#include <gelf.h>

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

struct rule rules_find(struct rules *rules, const struct modules *modules, uint64_t place)
{
    size_t slot = place * UINT64_C(0x9e3779b97f4a7c15) >> (64U - RULES_CACHE_BITS);
    if (rules->cache[slot].place == place)
        return rules->cache[slot].rule;
    const struct module *module = modules_at(modules, place);
    struct rule rule = {.kind = RULE_FRAMED};
    GElf_Ehdr header;
    Dwarf_Frame *frame;
    if (module->cfi && gelf_getehdr(module->elf, &header) && header.e_machine == EM_X86_64 &&
        dwarf_cfi_addrframe(module->cfi, modules_address(place), &frame) == 0) {
        rule = read_rule(frame);
        free(frame);
    }
    rules->cache[slot].place = place;
    rules->cache[slot].rule = rule;
    return rule;
}
