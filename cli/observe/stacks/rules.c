#include "cli/observe/stacks/rules.h"

#include <dwarf.h>
#include <gelf.h>

#include "common/alloc.h"

enum { CACHE_BITS = 14 };

/* DWARF's numbers for x86-64. */
enum { REGISTER_BX = 3, REGISTER_FP = 6, REGISTER_SP = 7, REGISTER_IP = 16 };

struct cached_rule {
    uint64_t place;
    struct rule rule;
};

static const struct rule guess = {.kind = RULE_GUESSED,
                                  .frame = {16, BASE_FP, false},
                                  .ip = {-8, BASE_FRAME, true},
                                  .fp = {-16, BASE_FRAME, true},
                                  .bx = {0, BASE_BX, false}};

/* Python's trampolines push one word, and 3.12's leave the frame pointer alone. */
__attribute__((unused)) static const struct rule trampoline = {.kind = RULE_FRAMELESS,
                                                               .may_have_frame = true,
                                                               .frame = {16, BASE_SP, false},
                                                               .ip = {-8, BASE_FRAME, true},
                                                               .fp = {0, BASE_FP, false},
                                                               .bx = {0, BASE_BX, false}};

static struct term register_term(uint64_t number, uint64_t offset)
{
    enum base base = number == REGISTER_SP   ? BASE_SP
                     : number == REGISTER_FP ? BASE_FP
                     : number == REGISTER_BX ? BASE_BX
                                             : BASE_COUNT;
    return (struct term){(int32_t)offset, base, false};
}

/* Its base is BASE_COUNT if the expression is more than a term. */
static struct term read_term(const Dwarf_Op *ops, size_t count)
{
    struct term term = {.base = BASE_COUNT};
    for (const Dwarf_Op *op = ops; op < ops + count; op++) {
        /* The linkage table's expression. Once a symbol is bound, only its start matters. */
        if (op->atom == DW_OP_breg0 + REGISTER_IP)
            break;
        if (op->atom == DW_OP_call_frame_cfa)
            term.base = BASE_FRAME;
        else if (op->atom == DW_OP_bregx)
            term = register_term(op->number, op->number2);
        else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
            term = register_term(op->atom - DW_OP_breg0, op->number);
        else if (op->atom == DW_OP_plus_uconst)
            term.offset = (int32_t)((uint64_t)term.offset + op->number);
        else if (op->atom == DW_OP_deref && op + 1 == ops + count)
            term.loads = true;
        else
            return (struct term){.base = BASE_COUNT};
    }
    return term;
}

/* Where the caller's value of a register is. */
static struct term read_saved(Dwarf_Frame *frame, int number)
{
    Dwarf_Op room[3], *ops;
    size_t count;
    if (dwarf_frame_register(frame, number, room, &ops, &count) != 0 || !count)
        return register_term((uint64_t)number, 0);
    struct term address = read_term(ops, count);
    return (struct term){address.offset, address.loads ? BASE_COUNT : address.base, true};
}

static struct rule read_rule(Dwarf_Frame *frame, bool is_x86_64)
{
    Dwarf_Op room[3], *ops;
    size_t count;
    struct rule rule = {0};
    int ip = dwarf_frame_info(frame, NULL, NULL, &rule.is_signal);
    if (dwarf_frame_register(frame, ip, room, &ops, &count) == 0 && !count && ops)
        return (struct rule){.kind = RULE_OUTERMOST};
    if (!is_x86_64 || dwarf_frame_cfa(frame, &ops, &count) != 0 || !count)
        return guess;
    rule.frame = read_term(ops, count);
    rule.kind = rule.frame.base == BASE_FP ? RULE_FRAMED : RULE_FRAMELESS;
    rule.ip = read_saved(frame, ip);
    rule.fp = read_saved(frame, REGISTER_FP);
    rule.bx = read_saved(frame, REGISTER_BX);
    return rule;
}

struct cached_rule *rules_open(void)
{
    return alloc_zeroed(1U << CACHE_BITS, sizeof(struct cached_rule));
}

struct rule rules_find(struct cached_rule *cache, const struct modules *modules, uint64_t place)
{
    const struct module *module = modules_at(modules, place);
#ifdef __x86_64__
    if (modules_is_python_function(modules, place))
        return trampoline;
#endif
    if (!module->cfi)
        return guess;
    struct cached_rule *cached = &cache[place * UINT64_C(0x9e3779b97f4a7c15) >> (64U - CACHE_BITS)];
    if (cached->place == place)
        return cached->rule;
    *cached = (struct cached_rule){place, guess};
    GElf_Ehdr header;
    Dwarf_Frame *frame;
    if (gelf_getehdr(module->elf, &header) &&
        dwarf_cfi_addrframe(module->cfi, modules_address(place), &frame) == 0) {
        cached->rule = read_rule(frame, header.e_machine == EM_X86_64);
        free(frame);
    }
    return cached->rule;
}
