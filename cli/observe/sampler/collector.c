/* The frame pointers alone would skip the caller of any function that keeps no frame, as most leaf
 * functions do not. So the innermost frames are undone in the copy of the stack, until one is
 * reached at which the chain of frame pointers starts. */
#include "cli/observe/sampler/collector.h"

#include <dwarf.h>
#include <gelf.h>
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "common/alloc.h"

enum { STACKS_BYTES = 16 << 20, LEAVES_BYTES = 4 << 20 };
enum { WORD_BYTES = 8, MAX_PLACES = 192, CACHE_BITS = 14 };

/* DWARF's numbers for x86-64. */
enum { REGISTER_FP = 6, REGISTER_SP = 7, REGISTER_RETURN = 16 };

/* How to get from a place in a function to its caller, by the file's call-frame information. */
struct rule {
    enum {
        RULE_FRAMED,    /* by the frame pointer; also assumed where nothing is known */
        RULE_FRAMELESS, /* by the stack pointer */
        RULE_OUTERMOST,
    } kind;
    /* Of RULE_FRAMELESS. The caller's stack pointer is this one plus `frame_bytes`. */
    int32_t frame_bytes;
    int32_t saved_fp_offset; /* from the caller's stack pointer; 0: the register is untouched */
};

struct cached_rule {
    uint64_t place;
    struct rule rule;
};

void collector_open(struct collector *collector)
{
    pthread_mutex_init(&collector->lock, NULL);
    modules_open(&collector->modules);
    collector->rules = alloc_zeroed(1U << CACHE_BITS, sizeof *collector->rules);
}

void collector_map(struct collector *collector, uint32_t process, struct mapping mapping,
                   const char *path, const char *link)
{
    /* A file that was deleted or replaced under its process is still open here from before. */
    const struct mapping *old =
        spaces_mapping(spaces_find(&collector->spaces, process), mapping.start);
    size_t length = old ? strlen(old->module->path) : 0;
    if (old && strncmp(path, old->module->path, length) == 0 &&
        strcmp(path + length, " (deleted)") == 0)
        return;
    mapping.module = modules_find(&collector->modules, path, link);
    spaces_map(&collector->spaces, process, mapping);
}

void collector_read_maps(struct collector *collector, uint32_t process, FILE *maps,
                         const char *link)
{
    if (!maps)
        return;
    /* A long job's program may have been rebuilt since it started, but the link still opens it. */
    char program[PATH_MAX] = "", *line = NULL;
    bool has_program = link && readlink(link, program, sizeof program - 1) > 0;
    for (size_t size = 0; getline(&line, &size, maps) > 0;) {
        struct mapping mapping = {0};
        int path_at = 0;
        line[strcspn(line, "\n")] = '\0';
        /* NOLINTNEXTLINE(cert-err34-c): only START-END ??x? OFFSET DEVICE INODE sets `path_at` */
        sscanf(line, "%" SCNx64 "-%" SCNx64 " %*2cx%*c %" SCNx64 " %*s %*s %n", &mapping.start,
               &mapping.end, &mapping.file_offset, &path_at);
        if (path_at)
            collector_map(collector, process, mapping, line + path_at,
                          has_program && strcmp(line + path_at, program) == 0 ? link : NULL);
    }
    free(line);
    fclose(maps);
}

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

static struct rule find_rule(struct collector *collector, uint64_t place)
{
    struct cached_rule *cached =
        &collector->rules[place * UINT64_C(0x9e3779b97f4a7c15) >> (64U - CACHE_BITS)];
    if (cached->place == place)
        return cached->rule;
    const struct module *module = modules_at(&collector->modules, place);
    struct rule rule = {.kind = RULE_FRAMED};
    GElf_Ehdr header;
    Dwarf_Frame *frame;
    if (module->cfi && gelf_getehdr(module->elf, &header) && header.e_machine == EM_X86_64 &&
        dwarf_cfi_addrframe(module->cfi, modules_address(place), &frame) == 0) {
        rule = read_rule(frame);
        free(frame);
    }
    *cached = (struct cached_rule){place, rule};
    return rule;
}

struct walk {
    struct collector *collector;
    const struct capture *capture;
    const struct space *space; /* may be NULL */
    uint64_t sp, fp;
    struct rule rule;      /* of the last place */
    struct module *cut_by; /* whose lack of frame pointers lost the rest, or NULL */
    uint32_t count;
    uint64_t places[MAX_PLACES]; /* innermost first; a caller's lies within its call */
};

/* False if the address is not in code, and so no return address. */
static bool push(struct walk *walk, uint64_t address)
{
    const struct mapping *mapping = spaces_mapping(walk->space, address);
    if (!mapping || walk->count == MAX_PLACES)
        return false;
    uint64_t place =
        modules_place(mapping->module, address - mapping->start + mapping->file_offset);
    walk->places[walk->count++] = place;
    walk->rule = find_rule(walk->collector, place);
    return true;
}

static struct module *last_module(const struct walk *walk)
{
    return modules_at(&walk->collector->modules, walk->places[walk->count - 1]);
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
        walk->cut_by = last_module(walk);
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
    walk->cut_by = NULL;
    for (size_t i = 0; i < walk->capture->caller_count; i++) {
        if (!push(walk, walk->capture->callers[i] - 1) || walk->rule.kind == RULE_OUTERMOST)
            return;
        if (walk->rule.kind == RULE_FRAMED)
            continue;
        walk->cut_by = last_module(walk);
        if (walk->rule.saved_fp_offset || i + 1 == walk->capture->caller_count ||
            walk->count == MAX_PLACES ||
            !spaces_mapping(walk->space, walk->capture->callers[i + 1] - 1))
            return;
        /* The chain goes on, but past this function's caller. A gap is better than a false call. */
        walk->places[walk->count++] = PLACE_UNKNOWN;
    }
}

/* Finds at least one place. */
static void unwind(struct walk *walk)
{
    if (!push(walk, walk->capture->ip))
        walk->places[walk->count++] = PLACE_UNKNOWN;
    while (walk->rule.kind != RULE_OUTERMOST) {
        if (walk->rule.kind == RULE_FRAMED && walk->fp == walk->capture->fp) {
            follow_chain(walk);
            break;
        }
        if (!step_in_copy(walk))
            break;
    }
    /* Whole stacks end in the C library too, which starts every thread. */
    if (walk->rule.kind == RULE_OUTERMOST || strncmp(last_module(walk)->name, "libc.so", 7) == 0)
        walk->cut_by = NULL;
}

bool stacks_add(struct stacks *stacks, const void *key, size_t size, uint32_t depth,
                uint64_t weight, size_t budget_bytes)
{
    struct stack *stack;
    HASH_FIND(hh, stacks->entries, key, size, stack);
    if (!stack) {
        if (stacks->bytes >= budget_bytes || !(stack = malloc(sizeof *stack + size)))
            return false;
        *stack = (struct stack){.size = (uint32_t)size, .depth = depth};
        memcpy(stack->key, key, size);
        HASH_ADD_KEYPTR(hh, stacks->entries, stack->key, size, stack);
        stacks->bytes += sizeof *stack + size;
    }
    stack->weight += weight;
    return true;
}

struct stack *stacks_pop(struct stacks *stacks)
{
    struct stack *stack = stacks->entries;
    if (stack) {
        HASH_DEL(stacks->entries, stack);
        stacks->bytes -= sizeof *stack + stack->size;
    }
    return stack;
}

void collector_add(struct collector *collector, uint32_t process, const struct capture *capture)
{
    struct walk walk = {collector, capture, spaces_find(&collector->spaces, process),
                        .sp = capture->sp, .fp = capture->fp};
    unwind(&walk);
    if (walk.cut_by)
        walk.cut_by->flawed_weight[FLAW_NO_FRAMES] += capture->weight;
    pthread_mutex_lock(&collector->lock);
    /* When there is no room for its callers, the hot line still counts. */
    bool kept = stacks_add(&collector->stacks, walk.places, walk.count * sizeof *walk.places,
                           walk.count, capture->weight, STACKS_BYTES) ||
                stacks_add(&collector->stacks, walk.places, sizeof *walk.places, 1, capture->weight,
                           STACKS_BYTES + LEAVES_BYTES);
    pthread_mutex_unlock(&collector->lock);
    *(kept ? &collector->weight : &collector->lost_weight) += capture->weight;
}

struct stacks collector_take(struct collector *collector)
{
    pthread_mutex_lock(&collector->lock);
    struct stacks stacks = collector->stacks;
    collector->stacks = (struct stacks){0};
    pthread_mutex_unlock(&collector->lock);
    return stacks;
}
